//! Finds the remembered accesses of each address.
//!
//! A page is cut into cells as large as its smallest access so far. Its stores, its atomics and its reads are kept
//! apart, and each take memory only once the page has had one.

use rustc_hash::FxHashMap;

use super::cell::{Cell, Layer, Trace};

const PAGE_BYTES: u64 = 1024;

#[derive(Default)]
pub(super) struct Shadow {
    pages: FxHashMap<u64, Page>,
}

struct Page {
    cell_bytes: u64,
    /// By [`Layer`]: a trace for each cell, or nothing.
    layers: [Vec<Trace>; 3],
}

impl Shadow {
    /// Visits each cell of these bytes, until one gives a rival. The cells have room in `layer`.
    pub(super) fn visit<Rival>(
        &mut self,
        address: u64,
        bytes: u64,
        layer: Layer,
        mut visit: impl FnMut(Cell) -> Option<Rival>,
    ) -> Option<Rival> {
        let largest = 1 << (address | bytes).trailing_zeros();
        let mut at = address;
        while at < address + bytes {
            let new = || Page { cell_bytes: largest, layers: Default::default() };
            let page = self.pages.entry(at / PAGE_BYTES).or_insert_with(new);
            page.refine(largest);
            if let Some(rival) = visit(page.cell(at % PAGE_BYTES, layer)) {
                return Some(rival);
            }
            at += page.cell_bytes;
        }
        None
    }
}

impl Page {
    fn refine(&mut self, cell_bytes: u64) {
        if cell_bytes < self.cell_bytes {
            let parts = (self.cell_bytes / cell_bytes) as usize;
            for layer in &mut self.layers {
                *layer = layer.drain(..).flat_map(|trace| std::iter::repeat_n(trace, parts)).collect();
            }
            self.cell_bytes = cell_bytes;
        }
    }

    fn cell(&mut self, offset: u64, needed: Layer) -> Cell<'_> {
        let shift = self.cell_bytes.trailing_zeros();
        if self.layers[needed as usize].is_empty() {
            self.layers[needed as usize].resize_with((PAGE_BYTES >> shift) as usize, Trace::new);
        }
        Cell(self.layers.each_mut().map(|layer| layer.get_mut((offset >> shift) as usize)))
    }
}
