"""The two camera pages: the kiosk at a door, and the administrator's console."""
