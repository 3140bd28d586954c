"""Moving the channels of images from the second axis to the last."""
