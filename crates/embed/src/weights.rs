//! Reads a safetensors file one tensor at a time, so that loading takes little more memory than
//! the model does.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::unusable;

pub struct Weights {
    file: BufReader<File>,
    header: Metadata,
    data_start: u64,
}

impl Weights {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut length) = (BufReader::new(File::open(path)?), [0; 8]);
        file.read_exact(&mut length)?;
        let header = serde_json::from_reader(file.by_ref().take(u64::from_le_bytes(length)));
        let header: Metadata = header.map_err(|_| unusable("it is not a safetensors file"))?;
        let data_start = file.stream_position()?;
        if file.get_ref().metadata()?.len() - data_start != header.data_len() as u64 {
            return Err(unusable("it is not whole"));
        }
        Ok(Self { file, header, data_start })
    }

    pub fn read(&mut self, name: &str, shape: &[usize]) -> io::Result<Vec<f32>> {
        let info = self.header.info(name).or_else(|| self.header.info(&format!("bert.{name}")));
        let info = info.filter(|info| info.dtype == Dtype::F32 && info.shape == shape);
        let lacking = || unusable(format_args!("it has no float32 {name} of shape {shape:?}"));
        let (start, end) = info.ok_or_else(lacking)?.data_offsets;
        self.file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        let mut values = vec![0.0; (end - start) / size_of::<f32>()];
        for value in &mut values {
            let mut bytes = [0; size_of::<f32>()];
            self.file.read_exact(&mut bytes)?;
            *value = f32::from_le_bytes(bytes);
        }
        Ok(values)
    }
}
