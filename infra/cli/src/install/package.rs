//! Finds the function binaries, checks that Lambda can run them, and zips them.

use std::env;
use std::fs::{self, File};
use std::io::{Cursor, Write};
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use object::{BinaryFormat, ImportFlags, Object, ReadCache};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

const FUNCTIONS: [&str; 8] =
    ["request", "poll", "update", "teardown", "provider", "events", "console", "dashboard"];

/// What the `provided.al2023` runtime offers.
const LAMBDA_GLIBC: (u32, u32) = (2, 34);
const LAMBDA_UNZIPPED_BYTES: u64 = 250 << 20;
/// Above a release build. Debug builds are over 100 MiB each, and take seconds to zip and unzip.
const WORTH_COPYING_BYTES: u64 = 48 << 20;

const HOW_TO_BUILD: &str = "build the functions with `cargo lambda build --release --package spotkeeper-functions` \
                            and pass `--functions target/lambda`";

/// One function's executable.
pub struct Binary {
    function: &'static str,
    path: PathBuf,
}

/// What Lambda is given to run for one function.
pub struct Bootstrap {
    pub function: &'static str,
    bytes: Vec<u8>,
}

/// Finds every function in `folder`, or else where `cargo install` and the archive put them.
pub fn find_functions(folder: Option<&Path>) -> Result<Vec<Binary>> {
    let folders = match folder {
        Some(folder) => vec![folder.to_owned()],
        None => {
            let command = env::current_exe()?.canonicalize()?;
            let beside = command.parent().context("the command is in no folder")?;
            vec![beside.to_owned(), beside.with_file_name("functions")]
        }
    };
    let find = |function| {
        // As laid out by cargo, by cargo-lambda and by `make dist`.
        let names = [
            format!("spotkeeper-{function}"),
            format!("spotkeeper-{function}/bootstrap"),
            format!("{function}/bootstrap"),
        ];
        let mut candidates = folders.iter().cartesian_product(&names).map(|(folder, name)| folder.join(name));
        let Some(path) = candidates.find(|path| path.is_file()) else {
            bail!(
                "the {function} function is not in {}: run `make build` in a checkout, install the \
                 spotkeeper-functions package beside this command, or pass --functions",
                folders.iter().map(|folder| folder.display()).join(" or ")
            );
        };
        Ok(Binary { function, path })
    };
    FUNCTIONS.into_iter().map(find).collect()
}

/// Lambda's name for the one architecture that all the binaries have.
pub fn architecture(binaries: &[Binary]) -> Result<&'static str> {
    let found: Vec<_> = binaries.iter().map(Binary::architecture).try_collect()?;
    match found.into_iter().all_equal_value() {
        Ok(architecture) => Ok(architecture),
        Err(_) => bail!("the functions are a mix of x86_64 and arm64: {HOW_TO_BUILD}"),
    }
}

fn glibc_version(symbol_version: &[u8]) -> Option<(u32, u32)> {
    let numbers = str::from_utf8(symbol_version).ok()?.strip_prefix("GLIBC_")?.split('.');
    numbers.map_while(|number| number.parse().ok()).next_tuple()
}

impl Binary {
    /// Reads only the parts that `look` asks for.
    fn inspect<T>(&self, look: impl FnOnce(object::File<&ReadCache<File>>) -> Result<T>) -> Result<T> {
        let path = self.path.display();
        let file = ReadCache::new(File::open(&self.path).with_context(|| format!("could not read {path}"))?);
        look(object::File::parse(&file).map_err(|_| anyhow!("{path} is not an executable: {HOW_TO_BUILD}"))?)
    }

    fn architecture(&self) -> Result<&'static str> {
        match self.inspect(|file| Ok(file.architecture()))? {
            object::Architecture::X86_64 => Ok("x86_64"),
            object::Architecture::Aarch64 => Ok("arm64"),
            other => bail!("Lambda cannot run {}, built for {other:?}: {HOW_TO_BUILD}", self.path.display()),
        }
    }

    /// Lambda accepts any zip, and finds these faults only when the function is first invoked.
    fn obstacle_in_lambda(&self) -> Result<Option<String>> {
        if self.path.metadata()?.len() > LAMBDA_UNZIPPED_BYTES {
            return Ok(Some("is over 250 MiB".to_owned()));
        }
        self.inspect(|file| {
            if file.format() != BinaryFormat::Elf {
                return Ok(Some("is not built for Linux".to_owned()));
            }
            let mut newest = None;
            for import in file.imports()? {
                if let ImportFlags::Elf { version: Some(version), .. } = import?.flags() {
                    newest = newest.max(glibc_version(version));
                }
            }
            Ok(newest.filter(|needed| *needed > LAMBDA_GLIBC).map(|(major, minor)| {
                format!("needs glibc {major}.{minor} where Lambda has {}.{}", LAMBDA_GLIBC.0, LAMBDA_GLIBC.1)
            }))
        })
    }

    pub fn for_lambda(&self) -> Result<Bootstrap> {
        match self.obstacle_in_lambda()? {
            Some(obstacle) => {
                bail!("Lambda cannot run {}, which {obstacle}: {HOW_TO_BUILD}", self.path.display())
            }
            None => Ok(Bootstrap { function: self.function, bytes: fs::read(&self.path)? }),
        }
    }

    /// A sandbox runs functions on this machine, so a debug build can stay where it is.
    pub fn for_sandbox(&self) -> Result<Bootstrap> {
        let metadata = self.path.metadata()?;
        let bytes = if metadata.len() <= WORTH_COPYING_BYTES {
            fs::read(&self.path)?
        } else {
            script_that_runs(&self.path, metadata.modified()?)?
        };
        Ok(Bootstrap { function: self.function, bytes })
    }
}

/// The time makes each build a new version of the function.
fn script_that_runs(program: &Path, built: SystemTime) -> Result<Vec<u8>> {
    let quoted = path::absolute(program)?.to_string_lossy().replace('\'', r"'\''");
    Ok(format!("#!/bin/sh\n# {built:?}\nexec '{quoted}'\n").into_bytes())
}

impl Bootstrap {
    /// Named after the content, so that CloudFormation updates exactly the functions that changed.
    pub fn key(&self) -> String {
        format!("{}-{}.zip", self.function, hex::encode(Sha256::digest(&self.bytes)))
    }

    pub fn zip(&self) -> Result<Vec<u8>> {
        let options = SimpleFileOptions::default()
            .compression_level(Some(1))
            .unix_permissions(0o755)
            .last_modified_time(DateTime::default());
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("bootstrap", options)?;
        archive.write_all(&self.bytes)?;
        Ok(archive.finish()?.into_inner())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use tempfile::TempDir;

    use super::*;

    const X86_64: u8 = 62;
    const ARM64: u8 = 183;
    const RISC_V: u8 = 243;

    /// A 64-bit little-endian ELF header with no sections.
    fn elf(machine: u8) -> Vec<u8> {
        let mut header = vec![0; 64];
        header[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        header[18] = machine;
        header
    }

    fn binary(folder: &TempDir, bytes: &[u8]) -> Binary {
        let path = tempfile::NamedTempFile::new_in(folder).unwrap().keep().unwrap().1;
        fs::write(&path, bytes).unwrap();
        Binary { function: "poll", path }
    }

    fn architecture_of(files: &[Vec<u8>]) -> Result<&'static str> {
        let folder = TempDir::new().unwrap();
        architecture(&files.iter().map(|bytes| binary(&folder, bytes)).collect_vec())
    }

    fn refusal_by_lambda(bytes: &[u8]) -> String {
        binary(&TempDir::new().unwrap(), bytes).for_lambda().err().unwrap().to_string()
    }

    #[test]
    fn the_architecture_comes_from_the_binaries() {
        assert_eq!(architecture_of(&[elf(X86_64), elf(X86_64)]).unwrap(), "x86_64");
        assert_eq!(architecture_of(&[elf(ARM64)]).unwrap(), "arm64");
    }

    #[test]
    fn mixed_foreign_and_broken_binaries_are_refused() {
        let refusal = |files: &[Vec<u8>]| architecture_of(files).unwrap_err().to_string();
        assert!(refusal(&[elf(X86_64), elf(ARM64)]).contains("a mix of"));
        assert!(refusal(&[elf(RISC_V)]).contains("built for Riscv64"));
        assert!(refusal(&[b"#!/bin/sh\necho hello world\n".to_vec()]).contains("not an executable"));
    }

    #[test]
    fn a_macos_binary_is_refused() {
        let mut header = vec![0; 32];
        header[..8].copy_from_slice(&[0xcf, 0xfa, 0xed, 0xfe, 0x0c, 0, 0, 1]);
        let refusal = refusal_by_lambda(&header);
        assert!(refusal.contains("not built for Linux"), "{refusal}");
    }

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[test]
    fn a_binary_that_needs_a_newer_glibc_is_refused() {
        let mut bytes = fs::read(env::current_exe().unwrap()).unwrap();
        // This test's own executable, with the first version in its dynamic string table raised.
        let is_version =
            |text: &[u8]| text.starts_with(b"GLIBC_2.") && text[8..].iter().all(u8::is_ascii_digit);
        let version = bytes.windows(10).position(is_version).unwrap();
        bytes[version + 8..version + 10].copy_from_slice(b"99");
        let refusal = refusal_by_lambda(&bytes);
        assert!(refusal.contains("which needs glibc 2.99"), "{refusal}");
    }

    #[test]
    fn glibc_versions_compare_as_numbers() {
        assert!(glibc_version(b"GLIBC_2.4").unwrap() < LAMBDA_GLIBC);
        assert_eq!(glibc_version(b"GLIBC_2.2.5"), Some((2, 2)));
        assert_eq!(glibc_version(b"GCC_3.0"), None);
    }

    #[test]
    fn the_zip_holds_the_binary_as_an_executable_named_bootstrap() {
        let zip = binary(&TempDir::new().unwrap(), &elf(X86_64)).for_lambda().unwrap().zip().unwrap();
        let mut archive = zip::ZipArchive::new(Cursor::new(zip)).unwrap();
        let (mut entry, mut bytes) = (archive.by_name("bootstrap").unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        assert_eq!((entry.unix_mode().unwrap() & 0o777, bytes), (0o755, elf(X86_64)));
    }

    #[test]
    fn the_script_runs_a_program_whatever_its_path_holds() {
        let folder = TempDir::new().unwrap();
        let program = folder.path().join("it's $HOME");
        symlink("/bin/sh", &program).unwrap();
        let script = String::from_utf8(script_that_runs(&program, SystemTime::now()).unwrap()).unwrap();
        let output = Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}
