//! rqrr for the browser, since Safari, Firefox and desktop Chrome have no QR decoder to rely on.
//!
//! The page asks for a `buffer`, fills it with RGBA pixels and calls `decode`, which leaves the
//! code's text at the start of the same buffer.

use std::sync::Mutex;

static BUFFER: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[unsafe(no_mangle)]
pub extern "C" fn buffer(bytes: usize) -> *mut u8 {
    let mut buffer = BUFFER.lock().unwrap();
    buffer.resize(bytes, 0);
    buffer.as_mut_ptr()
}

/// The length of the text in bytes, or 0 if no code can be read.
#[unsafe(no_mangle)]
pub extern "C" fn decode(width: usize, height: usize) -> usize {
    let mut buffer = BUFFER.lock().unwrap();
    // Green alone is as good as luminance for black on white.
    let green = |x, y| buffer[(y * width + x) * 4 + 1];
    let mut image = rqrr::PreparedImage::prepare_from_greyscale(width, height, green);
    let Some((_, text)) = image.detect_grids().iter().find_map(|grid| grid.decode().ok()) else {
        return 0;
    };
    buffer[..text.len()].copy_from_slice(text.as_bytes());
    text.len()
}
