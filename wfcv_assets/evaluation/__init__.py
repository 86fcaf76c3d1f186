"""What an out-of-sample series is worth."""
