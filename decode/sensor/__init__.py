"""What a sensor recorded: raws, images, EXIF and frames."""
