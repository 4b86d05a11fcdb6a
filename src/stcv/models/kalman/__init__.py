"""The kriged Kalman filter."""
