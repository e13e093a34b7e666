//! The command `minidvm run`, which chooses a program's main class and runs it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use vm_interp::api::{Attached, Env, Loader};
use vm_library::PathEntry;

use crate::analysis::catalog::Catalog;
use crate::analysis::stand_ins::StandIns;
use crate::diagnostics::startup;
use crate::input::{
    class_descriptor, name_of, no_such_class, open_class_path, open_program, with_dependencies,
};
use crate::launch::{Launch, pending_error};
use crate::options::VmFlags;
use crate::{ending, javac, suggest, zygote};

const EXAMPLES: &str = "\
dalvikvm's options work too, and with -cp the operand is a class: -cp -Xms -Xmx -Xss -Xint -Xlockprofthreshold:
-Xgc:[no]concurrent,[no]preverify,[no]postverify,[no]verifycardtable -verbose:gc -verbose:class -ea -showversion

Examples:
  minidvm run Hello.java
  minidvm run --main com.x.Tool --cp lib.jar app.apk one two
  minidvm -Xmx64m -cp app.dex:lib.jar com.x.Tool";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// The class whose main method runs [default: the manifest's, the only one, or Main]
    #[arg(long, value_name = "CLASS")]
    main: Option<String>,
    /// Run in a child of the fork server that listens on this socket
    #[arg(long, value_name = "PATH")]
    zygote: Option<PathBuf>,
    /// A dex file, APK, bundle, jar, class file, folder or .java file
    file: PathBuf,
    /// The program's arguments
    args: Vec<OsString>,
    /// `dalvikvm`'s form: FILE is the name of a class on the class path
    #[arg(long, hide = true)]
    named_class: bool,
    #[command(flatten)]
    flags: VmFlags,
}

impl Run {
    /// Runs the program, in this process or in a child of a fork server. Returns the exit status.
    pub fn execute(self) -> Result<i32> {
        match &self.zygote {
            Some(socket) => zygote::run_remotely(socket, self.flags.is_sandboxed(false)),
            None => self.run_here(None),
        }
    }

    /// Runs the program in this process. A child of a fork server passes the main thread of the VM
    /// that it has inherited as `forked`. Any other process boots a new VM.
    pub fn run_here(&self, forked: Option<&Attached>) -> Result<i32> {
        startup::defer_signals(self.flags.diagnostics.timeout);
        let sandboxed = self.flags.is_sandboxed(false);
        let (class_path, main_class) = self.open()?;
        let class_path = with_dependencies(class_path, sandboxed);

        let mut launch = Launch::new(
            &self.flags,
            main_class.clone(),
            class_path.clone(),
            sandboxed,
        );
        if !self.flags.stubs.is_empty() {
            let catalog = Catalog::new(&class_path)?;
            launch.add_stubs(&catalog, StandIns::new(&catalog))?;
        }

        let body = |env: Env, loader| {
            self.run_main(env, loader, &class_path, &main_class)
                .context(self.subject())
        };
        match forked {
            Some(main) => launch.run_forked(main, body),
            None => launch.run(body),
        }
    }

    /// Opens the program's files. Returns the class path and the name of the main class.
    fn open(&self) -> Result<(Vec<&'static PathEntry>, String)> {
        if self.named_class {
            let class_path = open_class_path(&self.flags.class_path)?;
            return Ok((class_path, name_of(&self.file)));
        }

        let program = open_program(&self.file, &self.flags.class_path)?;
        let main_class = match &self.main {
            Some(name) => name.clone(),
            None => self.choose_main(program).context(self.subject())?,
        };

        let mut class_path = vec![program];
        class_path.extend(open_class_path(&self.flags.class_path)?);
        Ok((class_path, main_class))
    }

    /// Chooses the main class of a program that was given without `--main`.
    ///
    /// The choices are, in order: the class that the manifest names; the only class with a `main`
    /// method; and the class with a `main` method that has the preferred name. That name is `Main`,
    /// or the file's name for a `.java` file. If several packages have such a class, the class in
    /// the unnamed package is chosen.
    fn choose_main(&self, program: &PathEntry) -> Result<String> {
        if let Some(name) = program.container().manifest_attribute("Main-Class")? {
            return Ok(name);
        }

        let candidates = program.main_classes()?;
        if candidates.is_empty() {
            bail!(
                "no class has a public static void main(String[]); 'minidvm call' runs any method"
            );
        }
        if let [only] = &candidates[..] {
            return Ok(only.clone());
        }

        let preferred_name = match self.file.file_stem() {
            Some(stem) if javac::is_source(&self.file) => stem.to_str(),
            _ => Some("Main"),
        };
        let has_preferred_name = |class: &&String| class.rsplit('.').next() == preferred_name;
        let preferred: Vec<&String> = candidates.iter().filter(has_preferred_name).collect();
        if let [only] = preferred[..] {
            return Ok(only.clone());
        }
        if let Some(&unpackaged) = preferred.iter().find(|class| !class.contains('.')) {
            return Ok(unpackaged.clone());
        }
        bail!(
            "several classes have a main method; choose with --main: {}",
            suggest::list(&candidates)
        )
    }

    /// Runs the `main` method of the class `name`, and then ends the process. Returns only with an
    /// error, if the class or the method cannot be found.
    fn run_main(
        &self,
        env: Env,
        loader: &'static Loader,
        class_path: &[&PathEntry],
        name: &str,
    ) -> Result<i32> {
        let class = loader
            .find(env, &class_descriptor(name))
            .map_err(|_| pending_error(env));
        let class = class.with_context(|| format!("cannot load {name}"))?;
        let class = class.with_context(|| {
            no_such_class(
                name,
                class_path.iter().flat_map(|entry| entry.class_names()),
            )
        })?;

        let main = vm_library::main_method(class)
            .with_context(|| format!("{class} has no public static void main(String[])"))?;

        let arguments: Vec<_> = self
            .args
            .iter()
            .map(|argument| argument.to_string_lossy())
            .collect();
        let threw = vm_library::run_main(env, class, main, &arguments).is_err();
        let status = if threw { 1 } else { 0 };
        ending::shut_down(env, status)
    }

    /// Returns the prefix for an error message about the main class: the name of the program's
    /// file, or the class path if the user named a class.
    fn subject(&self) -> String {
        if self.named_class {
            self.flags.class_path.to_string()
        } else {
            name_of(&self.file)
        }
    }
}
