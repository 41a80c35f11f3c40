//! The store's directory: its lock, its format version and the names of its files.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::StoreError;

/// The version of everything that is written: journal frames, keys and rows.
pub(super) const FORMAT: u32 = 1;

/// A process that was killed, or a child that it had just forked, may hold the lock a moment longer.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

/// A directory that this process alone may write, until this is dropped.
#[derive(Debug)]
pub(super) struct Directory {
    pub(super) path: PathBuf,
    lock: File,
}

impl Directory {
    pub(super) fn lock(data_dir: &Path) -> Result<Self, StoreError> {
        let data_dir = std::path::absolute(data_dir).map_err(StoreError::io(data_dir))?;
        let path = data_dir.join("store");
        let mut builder = fs::DirBuilder::new();
        // Parameters and logs may hold what other users must not read.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        fs::create_dir_all(&data_dir)
            .and_then(|()| builder.recursive(true).create(&path))
            .map_err(StoreError::io(&data_dir))?;
        let lock = File::create(path.join("lock")).map_err(StoreError::io(&path))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, lock }),
                Err(TryLockError::Error(error)) => return Err(StoreError::io(&path)(error)),
                Err(_) if began.elapsed() > LOCK_PATIENCE => {
                    return Err(StoreError::Locked(data_dir));
                }
                Err(_) => std::thread::sleep(LOCK_PATIENCE / 50),
            }
        }
    }

    /// Whether a store was made here. The format file is the last of a new store's files to be written.
    pub(super) fn has_store(&self) -> Result<bool, StoreError> {
        let path = self.path.join("format");
        let text = match fs::read(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Err(error) => return Err(StoreError::io(&path)(error)),
        };
        match String::from_utf8_lossy(&text).trim().parse() {
            Ok(FORMAT) => Ok(true),
            Ok(found) if found > FORMAT => Err(StoreError::NewerFormat {
                path: self.path.clone(),
                found,
            }),
            _ => Err(StoreError::damaged(&path, "it holds no format version")),
        }
    }

    /// Removes what a first start that was cut short has left, which is no run and no record.
    pub(super) fn clear_unfinished(&self) -> Result<(), StoreError> {
        for generation in self.journals()? {
            let path = self.journal(generation);
            let length = path.metadata().map_err(StoreError::io(&path))?.len();
            if generation > 1 || length > 0 {
                let format = self.path.join("format");
                return Err(StoreError::damaged(&format, "the file is missing"));
            }
        }
        match fs::remove_dir_all(self.tables()) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
        .map_err(StoreError::io(&self.path))
    }

    pub(super) fn write_format(&self) -> Result<(), StoreError> {
        let draft = self.path.join("format.new");
        let write = || {
            let mut file = File::create(&draft)?;
            writeln!(file, "{FORMAT}")?;
            file.sync_all()?;
            fs::rename(&draft, self.path.join("format"))?;
            sync(&self.path)?;
            self.path.parent().map_or(Ok(()), sync)
        };
        write().map_err(StoreError::io(&self.path))
    }

    pub(super) fn tables(&self) -> PathBuf {
        self.path.join("tree")
    }

    pub(super) fn journal(&self, generation: u64) -> PathBuf {
        self.path.join(format!("{generation}.journal"))
    }

    /// The generations that have a journal, oldest first.
    pub(super) fn journals(&self) -> Result<Vec<u64>, StoreError> {
        let mut generations = Vec::new();
        for entry in fs::read_dir(&self.path).map_err(StoreError::io(&self.path))? {
            let name = entry.map_err(StoreError::io(&self.path))?.file_name();
            let number = name.to_str().and_then(|name| name.strip_suffix(".journal"));
            generations.extend(number.and_then(|number| number.parse::<u64>().ok()));
        }
        generations.sort_unstable();
        Ok(generations)
    }

    /// Lets another executor in. Closing the file would not, while a forked child still has a copy of it.
    pub(super) fn unlock(&self) {
        let _ = self.lock.unlock();
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        self.unlock();
    }
}

/// Makes the names in a directory survive a power loss.
pub(super) fn sync(directory: &Path) -> io::Result<()> {
    match cfg!(unix) {
        true => File::open(directory)?.sync_all(),
        false => Ok(()),
    }
}
