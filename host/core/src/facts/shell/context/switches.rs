//! The commands that can change the target of the commands after them.

use crate::event::{Command, CommandTag};
use crate::facts::shell::knowledge;
use crate::facts::shell::names::list_contains;

/// Returns the name of the stored settings that select a command's target, if it has any.
pub(in crate::facts) fn stored_settings(command: &Command) -> Option<&str> {
    let operands = command.arguments.iter().filter(|argument| !argument.starts_with('-'));
    // Only a push that does not name its remote and branch depends on the current branch.
    if command.program == "git"
        && !is_switch(command)
        && (!command.tags.contains(&CommandTag::Pushes)
            || (operands.count() > 2 && !command.arguments.iter().any(|word| word == "HEAD")))
    {
        return None;
    }
    knowledge::stored_settings(&command.program)
}

/// Returns `true` if writing a file with this name can change the target of later commands.
pub(super) fn is_settings_file(name: &str) -> bool {
    let extension = name.split_once('.').map_or("", |(_, extension)| extension);
    name.starts_with(".env")
        || list_contains("config kubeconfig credentials .npmrc .pypirc", name)
        || extension.split('.').any(|part| list_contains("tf tfvars hcl env", part))
}

pub(in crate::facts) fn is_switch(command: &Command) -> bool {
    knowledge::can_change_target(&command.program, &command.arguments)
}
