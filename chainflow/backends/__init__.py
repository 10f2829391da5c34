"""The back ends that chainflow ships."""
