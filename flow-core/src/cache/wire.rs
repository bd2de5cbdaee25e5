//! The binary encoding of entries: fixed-size integers, and bytes with a length prefix.

use crate::model::Digest;

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn write_u64(&mut self, value: u64) {
        self.0.extend(value.to_le_bytes());
    }

    pub fn write_tag(&mut self, tag: u8) {
        self.0.push(tag);
    }

    pub fn write_digest(&mut self, digest: &Digest) {
        self.0.extend(digest.as_bytes());
    }

    pub fn write_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.write_u64(bytes.as_ref().len() as u64);
        self.0.extend_from_slice(bytes.as_ref());
    }

    pub fn write_list<T>(&mut self, elements: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.write_u64(elements.len() as u64);
        elements.iter().for_each(|element| write(self, element));
    }
}

/// Each method returns `None` if the bytes are malformed.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn read_array<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        self.0.split_off(..LEN)?.try_into().ok()
    }

    pub fn read_u64(&mut self) -> Option<u64> {
        self.read_array().map(u64::from_le_bytes)
    }

    pub fn read_tag(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn read_digest(&mut self) -> Option<Digest> {
        self.read_array().map(Digest::from_bytes)
    }

    pub fn read_bytes(&mut self) -> Option<&'a [u8]> {
        let len = usize::try_from(self.read_u64()?).ok()?;
        self.0.split_off(..len)
    }

    pub fn read_string(&mut self) -> Option<String> {
        str::from_utf8(self.read_bytes()?).ok().map(str::to_owned)
    }

    pub fn read_list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.read_u64()?).map(|_| read(self)).collect()
    }
}
