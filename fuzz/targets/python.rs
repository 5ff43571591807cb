#![no_main]

kdrv_fuzz::target!(python);
