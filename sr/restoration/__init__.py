"""Restore the defocused HR image from the light field.

The arms complement each other: near the focus the HR image is sharp, and away from it the views sample between each
other's pixels. For one depth the rig is linear, so the best linear answer is a small filter over both. A network
chooses among such filters for each pixel, and mends the edges between depths.
"""
