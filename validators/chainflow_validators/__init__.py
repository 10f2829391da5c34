"""The five checks that chainflow ships."""
