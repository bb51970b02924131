"""The networks. Light fields enter as (B, V, U, H, W) studio-range luma of sRGB-encoded views."""
