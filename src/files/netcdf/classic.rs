//! Finds out whether a file in one of the classic formats is cut off.
//!
//! The NetCDF library reads the missing part of such a file as zeros, and does not tell where a
//! variable lies. The header is as in "File Format Specifications" of the NetCDF User's Guide.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};

use crate::files::{Cause, require_length};

/// Passes a file in any other format: HDF5 checks its own length.
pub(super) fn require_whole(file: File) -> Result<(), Cause> {
    let found = file.metadata()?.len();
    match needed_length(BufReader::new(file)) {
        Ok(needed) => require_length(needed, found),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err("the file is cut off within its header".into())
        }
        Err(error) => Err(error.into()),
    }
}

fn needed_length(mut input: BufReader<File>) -> io::Result<u64> {
    let mut magic = [0; 4];
    input.read_exact(&mut magic)?;
    let (count_bytes, offset_bytes) = match &magic {
        b"CDF\x01" => (4, 4),
        b"CDF\x02" => (4, 8),
        b"CDF\x05" => (8, 8),
        _ => return Ok(0),
    };
    let mut header = Header { input, count_bytes, offset_bytes };
    let records = header.count()?;
    let dimensions = header.list(Header::count)?;
    header.skip_attributes()?;
    let variables = header.list(|header| header.variable(&dimensions))?;

    let in_records = Vec::from_iter(variables.iter().filter(|variable| variable.has_records));
    let record_bytes = match in_records[..] {
        [only] => only.bytes,
        _ => in_records.iter().map(|variable| padded(variable.bytes)).fold(0, u64::saturating_add),
    };
    let end = |variable: &Extent| {
        let copies = if variable.has_records { records } else { 1 };
        let skipped = copies.checked_sub(1)?.saturating_mul(record_bytes);
        Some(variable.begin.saturating_add(skipped).saturating_add(variable.bytes))
    };
    Ok(variables.iter().filter_map(end).max().unwrap_or(0))
}

/// Where a variable's data lie, or those of its first record.
struct Extent {
    begin: u64,
    bytes: u64,
    has_records: bool,
}

struct Header {
    input: BufReader<File>,
    count_bytes: usize,
    offset_bytes: usize,
}

impl Header {
    fn integer(&mut self, bytes: usize) -> io::Result<u64> {
        let mut big_endian = [0; 8];
        self.input.read_exact(&mut big_endian[8 - bytes..])?;
        Ok(u64::from_be_bytes(big_endian))
    }

    fn count(&mut self) -> io::Result<u64> {
        self.integer(self.count_bytes)
    }

    /// Skips a count and that many items.
    fn skip_array(&mut self, item_bytes: u64) -> io::Result<()> {
        let bytes = padded(self.count()?.saturating_mul(item_bytes));
        self.input.seek_relative(bytes.try_into().map_err(|_| damaged())?)
    }

    /// A tag, a count, and that many items, each after its name.
    fn list<V>(&mut self, item: impl Fn(&mut Self) -> io::Result<V>) -> io::Result<Vec<V>> {
        self.integer(4)?;
        (0..self.count()?).map(|_| self.skip_array(1).and_then(|()| item(self))).collect()
    }

    fn type_bytes(&mut self) -> io::Result<u64> {
        match self.integer(4)? {
            1 | 2 | 7 => Ok(1),
            3 | 8 => Ok(2),
            4 | 5 | 9 => Ok(4),
            6 | 10 | 11 => Ok(8),
            _ => Err(damaged()),
        }
    }

    fn skip_attributes(&mut self) -> io::Result<()> {
        self.list(|header| header.type_bytes().and_then(|bytes| header.skip_array(bytes)))?;
        Ok(())
    }

    fn variable(&mut self, dimensions: &[u64]) -> io::Result<Extent> {
        let (mut values, mut has_records) = (1_u64, false);
        for _ in 0..self.count()? {
            let index = usize::try_from(self.count()?).map_err(|_| damaged())?;
            match *dimensions.get(index).ok_or_else(damaged)? {
                0 => has_records = true,
                len => values = values.saturating_mul(len),
            }
        }
        self.skip_attributes()?;
        let bytes = values.saturating_mul(self.type_bytes()?);
        // The size as written is of no use: it saturates for large variables.
        self.count()?;
        let begin = self.integer(self.offset_bytes)?;
        Ok(Extent { begin, bytes, has_records })
    }
}

fn padded(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(4).unwrap_or(u64::MAX)
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its header is damaged")
}
