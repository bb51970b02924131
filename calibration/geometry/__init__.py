"""From boards and scenes: the arms' alignment, and the camera model."""
