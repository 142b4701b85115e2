"""The field layer: particles carried by the optical flow of cameras."""
