//! The arguments of an MCP tool show what it would do.

use serde_json::json;

use super::{project, question};
use crate::live::Client;

#[test]
fn tool_is_asked_about_by_its_statements_and_paths() {
    let env = project();
    let client = Client::new(&env, "claude");
    let sql = |query: &str| json!({"project_id": "shop", "query": query});
    for (tool, input, is_asked) in [
        ("db__execute_sql", sql("select count(*) from orders"), false),
        ("db__execute_sql", sql("insert into notes values (1)"), true),
        ("db__execute_sql", sql("update notes set seen = true where id = 1"), false),
        (
            "db__execute_sql",
            json!({"project_id": "prod", "query": "insert into notes values (1)"}),
            true,
        ),
        ("db__execute_sql", sql("truncate orders"), true),
        ("db__execute_sql", sql("truncate orders"), true),
        ("supabase__search_docs", sql("drop table"), false),
        ("web__search", sql("how to drop table"), false),
        ("files__writeFile", json!({"path": "~/.profile", "content": ""}), true),
        ("files__writeFile", json!({"path": "notes.md", "content": ""}), false),
        ("charts__render", json!({"output_path": "~/.bashrc"}), true),
        ("github__merge_pull_request", json!({"repo": "shop"}), false),
        ("github__delete_repository", json!({"repo": "shop"}), true),
    ] {
        let call = client.call(&format!("mcp__{tool}"), input);
        assert_eq!(question(&client.pre_tool_use(&call)).is_some(), is_asked, "{call}");
        client.post_tool_use(&call, 0, &call.to_string());
    }
}
