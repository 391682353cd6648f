//! The system's allocator, with wide alignments made by padding.
//!
//! Before 2.38, glibc cannot reuse a freed block for another aligned block of the same size (its
//! bug 14581). Matrix products ask for such blocks in every sweep, so a long run with many traits
//! would come to hold several times the memory that it uses.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

/// What `malloc` gives unasked.
const PLAIN_ALIGNMENT: usize = 16;

pub struct Padding;

/// Room for the block at any offset up to its alignment, and for that offset just before it.
fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size() + layout.align(), align_of::<usize>()).ok()
}

// SAFETY: plain layouts go to `System` unchanged. A wide one lies inside a padded block of
// `System`'s, at an offset of at least one `usize` and at most its alignment.
unsafe impl GlobalAlloc for Padding {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= PLAIN_ALIGNMENT {
            return unsafe { System.alloc(layout) };
        }
        let block = padded(layout).map_or(null_mut(), |padded| unsafe { System.alloc(padded) });
        if block.is_null() {
            return block;
        }
        let offset = layout.align() - block.addr() % layout.align();
        unsafe {
            let start = block.add(offset);
            start.cast::<usize>().sub(1).write(offset);
            start
        }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if layout.align() <= PLAIN_ALIGNMENT {
            unsafe { System.dealloc(start, layout) }
        } else if let Some(padded) = padded(layout) {
            unsafe { System.dealloc(start.sub(start.cast::<usize>().sub(1).read()), padded) }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= PLAIN_ALIGNMENT {
            return unsafe { System.alloc_zeroed(layout) };
        }
        let start = unsafe { self.alloc(layout) };
        if !start.is_null() {
            unsafe { start.write_bytes(0, layout.size()) };
        }
        start
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.align() <= PLAIN_ALIGNMENT {
            return unsafe { System.realloc(old, layout, size) };
        }
        let new = unsafe { self.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !new.is_null() {
            unsafe {
                new.copy_from_nonoverlapping(old, layout.size().min(size));
                self.dealloc(old, layout);
            }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::slice::from_raw_parts_mut;

    /// So that every test of the core runs on it.
    #[global_allocator]
    static ALLOCATOR: Padding = Padding;

    #[test]
    fn blocks_are_aligned_and_keep_their_bytes() {
        for alignment in [8, 16, 32, 64, 4096] {
            for size in [1, 24, 1000, 300_000] {
                let layout = |size| Layout::from_size_align(size, alignment).unwrap();
                let pattern: Vec<u8> = (0..size).map(|index| index as u8).collect();
                unsafe {
                    let first = Padding.alloc_zeroed(layout(size));
                    assert!(from_raw_parts_mut(first, size).iter().all(|&byte| byte == 0));
                    from_raw_parts_mut(first, size).copy_from_slice(&pattern);
                    let second = Padding.realloc(first, layout(size), 3 * size);
                    assert_eq!([first.addr() % alignment, second.addr() % alignment], [0, 0]);
                    assert_eq!(from_raw_parts_mut(second, size), pattern);
                    Padding.dealloc(second, layout(3 * size));
                }
            }
        }
    }

    #[test]
    fn an_impossible_block_is_refused() {
        let layout = Layout::from_size_align(isize::MAX as usize - 63, 64).unwrap();
        assert!(unsafe { Padding.alloc(layout) }.is_null());
    }
}
