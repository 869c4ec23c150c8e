//! Interprets the names of models.

/// Returns a model's name without its provider, region, release date and revision.
pub(super) fn canonical(model: &str) -> String {
    let model = model.to_ascii_lowercase();
    let name = model.rsplit('/').next().unwrap_or_default();
    // Bedrock's names start with a region and a vendor, as in `us.anthropic.`.
    let after_vendor = |vendor| Some(name.rsplit_once(vendor)?.1);
    let name = ["anthropic.", "openai."].into_iter().find_map(after_vendor).unwrap_or(name);
    let name = name.split(['@', '[', ':']).next().unwrap_or_default();
    let is_suffix = |part: &str| {
        let is_number = part.parse::<u32>().is_ok();
        let is_date = is_number && matches!(part.len(), 4 | 8) && part.starts_with("20");
        let is_revision = (is_number && part.len() == 3 && part.starts_with("00"))
            || (name.starts_with("claude") && matches!(part, "v1" | "v2"));
        is_date || is_revision || matches!(part, "latest" | "customtools")
    };
    name.split(['-', '.']).take_while(|part| !is_suffix(part)).collect::<Vec<_>>().join("-")
}

/// A canonical name in two parts. `claude-opus-4-7` is version 4.7 of the family `claude opus`.
pub(super) struct Release<'a> {
    pub(super) family: Vec<&'a str>,
    pub(super) version: Vec<u32>,
}

impl<'a> Release<'a> {
    pub(super) fn parse(name: &'a str) -> Self {
        let mut release = Self { family: Vec::new(), version: Vec::new() };
        for part in name.split('-').filter(|&part| part != "preview") {
            match part.parse() {
                Ok(number) => release.version.push(number),
                Err(_) => release.family.push(part),
            }
        }
        release
    }
}
