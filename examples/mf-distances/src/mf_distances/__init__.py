"""A MatrixFormer plugin for symmetric tables of distances, travel times or latencies."""
