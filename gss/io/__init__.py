"""Audio, RTTM, Lhotse manifests and Kaldi directories, for `gss` and `tsasr` alike."""
