"""Every command, route and page, timed at three sizes."""
