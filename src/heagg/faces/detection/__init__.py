"""Finding the face in a photo, judging its quality and aligning it."""
