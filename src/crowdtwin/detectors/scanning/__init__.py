"""Put samples on a grid, compare them with what is usual there, and follow what stands out."""
