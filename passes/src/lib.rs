//! Analyses, optimisations and lowerings of kdrv's IR.
