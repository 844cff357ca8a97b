"""The benchmark. Every ratio compares two measurements of one run, so run it on an idle machine."""
