//! Random streams keyed by names and content, never by a position in a list or by a thread.

use rand::SeedableRng;
use sha2::{Digest, Sha256};

/// The one generator that the project uses.
pub type Rng = rand_chacha::ChaCha8Rng;

/// A SHA-256 hash of a seed and of everything added to it since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key([u8; 32]);

impl Key {
    /// The root of all the keys of one seed.
    pub fn new(seed: u64) -> Self {
        Self([0; 32]).with_number(seed)
    }

    /// The key of a named part, independent of this one and of its other parts.
    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(part).finalize().into())
    }

    /// The key of a numbered part.
    pub fn with_number(self, number: u64) -> Self {
        self.with(number.to_le_bytes())
    }

    /// One of this key's independent streams.
    pub fn stream(self, stream: u64) -> Rng {
        let mut rng = Rng::from_seed(self.0);
        rng.set_stream(stream);
        rng
    }

    /// The key's first 64 bits.
    pub fn number(self) -> u64 {
        u64::from_be_bytes(self.0.as_chunks().0[0])
    }

    /// Sixteen hexadecimal digits, for use as an id.
    pub fn id(self) -> String {
        format!("{:016x}", self.number())
    }
}

/// A fixed number in [0, 1) for each row, with no linear pattern that a covariate could share.
pub fn scatter(row: usize) -> f64 {
    let mixed = (row as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ (mixed >> 31)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 11) as i64 as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_sha_256_chain_of_its_parts() {
        // From Python: sha256(sha256(bytes(32) + (1).to_bytes(8, "little")).digest() + b"data").
        assert_eq!(Key::new(1).with("data").id(), "14af7fa166047e6b");
    }
}
