//! Where browsers are, their DevTools pipe, and the executable that stands in for one.

use std::{
    env,
    fs::{self, File},
    io::{self, PipeReader, PipeWriter},
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
    path::{Path, PathBuf},
};

use tokio::process::Command;
use windows_sys::Win32::{
    Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation},
    Storage::FileSystem::{FILE_TYPE_PIPE, GetFileType},
    System::Threading::{CREATE_NEW_PROCESS_GROUP, GetStartupInfoW, STARTUPINFOW},
};

use super::check;

/// A package manager, and how it installs a browser.
pub const BROWSER_INSTALLS: &[(&str, &str)] = &[("winget", "winget install Google.Chrome")];

/// Given `--version`, a browser opens a window here.
pub const BROWSER_TELLS_VERSION: bool = false;

/// Why Firefox can't be gated here.
pub const NO_FIREFOX: Option<&str> = Some(
    "can't be gated on Windows, whose `certutil` is not the one that edits its profile. Use Chrome or Edge",
);

/// How a person starts a browser with a new profile, in cmd.exe.
pub const BROWSER_BY_HAND: &str = r#"start chrome --user-data-dir="%TEMP%\profile-%RANDOM%""#;

/// One more argument of that command, on a line of its own. It holds no quote.
pub fn next_argument(word: &str) -> String {
    format!(" ^\n    \"{word}\"")
}

pub fn usual_browsers() -> Vec<PathBuf> {
    let folders = ["ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"].map(env::var_os);
    let programs = [
        r"Google\Chrome\Application\chrome.exe",
        r"Chromium\Application\chrome.exe",
        r"Microsoft\Edge\Application\msedge.exe",
    ];
    let places = |program| folders.iter().flatten().map(move |folder| Path::new(folder).join(program));
    programs.iter().flat_map(places).collect()
}

/// Hands a link to the user's own browser, which outlives this process and its Ctrl-C. No shell reads the link.
pub fn opener(url: &str) -> Command {
    let mut command = Command::new("rundll32");
    command.args(["url.dll,FileProtocolHandler", url]).creation_flags(CREATE_NEW_PROCESS_GROUP);
    command
}

/// The browser's ends of its DevTools pipe. Keep this until the browser has started.
pub struct PassedPipe {
    _ends: [OwnedHandle; 2],
}

/// Chromium inherits the two handles, and is told their numbers.
pub fn pass_pipe(command: &mut Command, commands: PipeReader, answers: PipeWriter) -> io::Result<PassedPipe> {
    let ends: [OwnedHandle; 2] = [commands.into(), answers.into()];
    for end in &ends {
        // SAFETY: the handle is open.
        check(unsafe {
            SetHandleInformation(end.as_raw_handle(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT)
        })?;
    }
    let [commands, answers] = ends.each_ref().map(|end| end.as_raw_handle() as usize);
    command.arg(format!("--remote-debugging-io-pipes={commands},{answers}"));
    // A browser that starts itself anew would lose the pipe.
    command.args(["--do-not-de-elevate", "--edge-skip-compat-layer-relaunch"]);
    Ok(PassedPipe { _ends: ends })
}

/// The DevTools pipe that this process was started with: the `handles` of `--remote-debugging-io-pipes`, or else the
/// descriptors 3 and 4, as Node passes them. Call it once.
pub fn take_pipe(handles: Option<&str>) -> Option<[File; 2]> {
    let numbers = match handles {
        Some(both) => both.split_once(',').map(|(one, other)| [one, other].map(|it| it.parse().ok()))?,
        None => [3, 4].map(inherited),
    };
    let take = |number: Option<usize>| {
        let handle = number? as HANDLE;
        // SAFETY: both calls only fail on a handle that is not open. This process has opened no pipe of its own yet.
        unsafe {
            let is_pipe = GetFileType(handle) == FILE_TYPE_PIPE
                && SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) != 0;
            is_pipe.then(|| File::from_raw_handle(handle))
        }
    };
    Some([take(numbers[0])?, take(numbers[1].filter(|_| numbers[0] != numbers[1]))?])
}

/// The handle of a C descriptor. The parent lists them in the start-up information: a count, a byte of flags for
/// each, and then the handles. The C library's own lookup aborts on a descriptor that is not there.
fn inherited(descriptor: usize) -> Option<usize> {
    let mut start = STARTUPINFOW::default();
    // SAFETY: the call fills the structure, whose list has the length that it names and lasts as long as the process.
    let list = unsafe {
        GetStartupInfoW(&mut start);
        (!start.lpReserved2.is_null())
            .then(|| std::slice::from_raw_parts(start.lpReserved2, start.cbReserved2.into()))?
    };
    let (count, rest) = list.split_first_chunk()?;
    let count = u32::from_ne_bytes(*count) as usize;
    let handle = rest.get(count..)?.as_chunks().0.iter().take(count).nth(descriptor)?;
    Some(usize::from_ne_bytes(*handle))
}

/// Makes `path` an executable that is `writegate chrome` with these variables. Drivers start no batch file, so it is
/// this program under another name, with the variables in a file beside it.
pub fn write_stand_in(path: &Path, variables: &[(&str, &str)]) -> io::Result<()> {
    let own = env::current_exe()?;
    // A link takes no room if a killed gate leaves it behind, but it can't lead to another drive.
    fs::hard_link(&own, path).or_else(|_| fs::copy(&own, path).map(drop))?;
    fs::write(path.with_extension("json"), serde_json::to_vec(variables)?)
}

/// Sets the variables that were left beside this executable, if any were.
pub fn load_stand_in_variables() {
    let file = env::current_exe().and_then(|own| fs::read(own.with_extension("json"))).unwrap_or_default();
    for (name, value) in serde_json::from_slice::<Vec<(String, String)>>(&file).unwrap_or_default() {
        // SAFETY: on Windows the environment is safe to change from any thread.
        unsafe { env::set_var(name, value) };
    }
}

/// Programs start `node.exe` by that name, so no script can come between.
pub fn write_node_shim(_folder: &Path, _option: &str) -> io::Result<Option<PathBuf>> {
    Ok(None)
}
