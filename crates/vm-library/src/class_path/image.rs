//! The boot loader's classes.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::{ClassDefIdx, Dex, Mutf8};
use vm_interp::{ClassSource, Definition, DexFile, Env, Result};

use super::convert::{self, convert};

const ORIGIN: &str = "the class library";

/// The embedded library. Its tests have verified it, so nothing is checked here.
pub(crate) struct Image {
    dex_files: &'static [DexFile],
    /// The classes of the locale data that have been converted so far, by the paths of their class files.
    bundles: Mutex<FxHashMap<String, Definition>>,
}

impl Image {
    pub fn open() -> &'static Image {
        let open = |bytes| DexFile {
            dex: Dex::open(bytes).expect("the build wrote a sound dex file"),
            origin: ORIGIN.to_owned(),
            self_contained: false,
        };
        let dex_files = Vec::from_iter(vm_image::dex_files().map(open)).leak();
        Box::leak(Box::new(Image {
            dex_files,
            bundles: Mutex::default(),
        }))
    }

    /// Unpacks and converts a class of the locale data. Of threads that do so at once, all get the first one's.
    fn find_bundle(&self, env: Env, descriptor: &Mutf8) -> Result<Option<Definition>> {
        // Every class of the program is looked for here first, so the usual answer must be quick.
        let [b'L', path @ .., b';'] = descriptor.as_bytes() else {
            return Ok(None);
        };
        if !path.starts_with(b"sun/") {
            return Ok(None);
        }
        let path = format!("{}.class", Mutf8::new(path));
        let converted = env.blocking(|| {
            vm_image::locale_file(&path).map(|bytes| convert(bytes, ORIGIN.to_owned()))
        });
        let Some(converted) = converted else {
            return Ok(None);
        };
        let definition = converted.map_err(|error| convert::throw(env, &error))?;
        Ok(Some(*self.bundles.lock().entry(path).or_insert(definition)))
    }
}

impl ClassSource for Image {
    fn find(&self, env: Env, descriptor: &Mutf8) -> Result<Option<Definition>> {
        match vm_image::find_class(descriptor.as_bytes()) {
            Some(at) => Ok(Some(Definition {
                file: &self.dex_files[at.dex],
                class_def: ClassDefIdx(at.class_def),
            })),
            None => self.find_bundle(env, descriptor),
        }
    }
}
