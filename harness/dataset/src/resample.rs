//! Three libraries' resizing, which all call "bilinear" or "cubic" but which give different pixels.
//!
//! Each `resize(source, scaled, region)` returns the RGB pixels of `region` in the source as scaled to `scaled`. Only
//! that region is computed, so a very thin image never becomes a very large one.

pub(crate) mod opencv;
pub(crate) mod pillow;
pub(crate) mod scipy;

use image::RgbImage;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) width: usize,
    pub(crate) height: usize,
}

impl Size {
    pub(crate) fn map(self, side: impl Fn(usize) -> usize) -> Self {
        Self { width: side(self.width), height: side(self.height) }
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self.width >= other.width && self.height >= other.height
    }
}

/// A rectangle of pixels.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Region {
    pub(crate) left: usize,
    pub(crate) top: usize,
    pub(crate) size: Size,
}

impl Region {
    pub(crate) fn whole(size: Size) -> Self {
        Self { left: 0, top: 0, size }
    }
}

/// A part of an image, which a filter treats as if nothing lay around it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct View<'a> {
    image: &'a RgbImage,
    left: usize,
    top: usize,
    pub(crate) size: Size,
}

impl<'a> View<'a> {
    pub(crate) fn of(image: &'a RgbImage) -> Self {
        Self { image, left: 0, top: 0, size: Size { width: image.width() as usize, height: image.height() as usize } }
    }

    pub(crate) fn crop(self, region: Region) -> Self {
        Self { left: self.left + region.left, top: self.top + region.top, size: region.size, ..self }
    }

    fn row(&self, y: usize) -> &'a [[u8; 3]] {
        let start = (self.top + y) * self.image.width() as usize + self.left;
        &self.image.as_raw().as_chunks().0[start..start + self.size.width]
    }
}

/// One direction of a resize: `source` pixels become `scaled`, of which `count` are wanted, from `first` on.
#[derive(Debug, Clone, Copy)]
struct Axis {
    source: usize,
    scaled: usize,
    first: usize,
    count: usize,
}

impl Axis {
    /// The horizontal axis and the vertical one.
    fn pair(source: Size, scaled: Size, region: Region) -> (Self, Self) {
        (
            Self { source: source.width, scaled: scaled.width, first: region.left, count: region.size.width },
            Self { source: source.height, scaled: scaled.height, first: region.top, count: region.size.height },
        )
    }

    fn wanted(self) -> std::ops::Range<usize> {
        self.first..self.first + self.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Filter;

    #[test]
    fn the_three_libraries_shrink_a_row_differently() {
        let row = RgbImage::from_fn(8, 1, |x, _| image::Rgb([if x % 4 == 0 { 255 } else { 0 }; 3]));
        let (source, size) = (View::of(&row), Size { width: 2, height: 1 });
        let reds = |pixels: Vec<u8>| [pixels[0], pixels[3]];
        assert_eq!(reds(opencv::resize(source, size, Region::whole(size))), [0, 0]);
        assert_eq!(reds(pillow::resize(source, size, Region::whole(size), Filter::Bilinear)), [73, 46]);
        assert_eq!(reds(scipy::resize(source, size, Region::whole(size))), [255, 0]);
    }
}
