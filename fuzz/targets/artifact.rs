#![no_main]

kdrv_fuzz::target!(artifact);
