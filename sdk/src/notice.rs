//! Messages for the user.

use crate::Rule;

#[cfg(not(target_arch = "wasm32"))]
thread_local! {
    /// The rule and the message of each notice that the test harness has not collected yet.
    pub(crate) static SENT: std::cell::RefCell<Vec<(&'static str, String)>> =
        const { std::cell::RefCell::new(Vec::new()) };
}

impl Rule {
    /// Tells the user something, without stopping the agent or adding to the model's context.
    ///
    /// The host shows every notice, so keep track of what the user has been told. A policy that
    /// calls this needs a host that implements version 1.1 of the interface.
    pub fn notify(&self, message: &str) {
        #[cfg(target_arch = "wasm32")]
        crate::bindings::fusebox::policy::notices::send(self.name, message);
        #[cfg(not(target_arch = "wasm32"))]
        SENT.with_borrow_mut(|sent| sent.push((self.name, message.to_owned())));
    }
}
