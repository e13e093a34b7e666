//! Finds the boot loader's classes in the *image*, the copy of the class library that is embedded
//! in the executable.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vm_dex::{ClassDefIdx, Dex, Mutf8};
use vm_interp::api::{ClassSource, Definition, DexFile, Env, Result};

use super::convert::{self, convert};

/// The name by which error messages refer to the image.
const ORIGIN: &str = "the class library";

/// The embedded class library. The project's tests verify all of it, so nothing is checked at run
/// time.
pub(crate) struct Image {
    dex_files: &'static [DexFile],
    /// The classes of the locale data that have been converted so far, by the paths of their class
    /// files.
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

    /// Unpacks and converts a resource bundle of the locale data, which the image stores as a
    /// compressed class file. If several threads convert one bundle at once, they all get the
    /// definition that was recorded first.
    fn find_bundle(&self, env: Env, descriptor: &Mutf8) -> Result<Option<Definition>> {
        // Every class of the program is looked for here first, so a miss must be cheap. All bundles
        // are in packages under `sun`.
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
