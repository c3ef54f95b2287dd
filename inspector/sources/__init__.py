"""Where objects come from: a cluster, files, a recording or the demo, all behind `base.Source`."""
