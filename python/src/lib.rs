//! The extension module of the kdrv Python package.
