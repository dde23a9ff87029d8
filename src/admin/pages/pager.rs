//! The links under a list.

use askama::Template;
use askama::filters::HtmlSafe;

#[derive(Template)]
#[template(
    source = r#"<nav class="pager" aria-label="Pages">
        {%- if !is_first %}<a class="button" href="?{{ query }}">Newest</a>{% endif %}
        {%- if let Some(next) = next -%}
        <a class="button" rel="next" href="?{{ query }}&amp;before={{ next }}">Older</a>
        {%- endif %}</nav>"#,
    ext = "html"
)]
pub struct Pager {
    /// Leads to the list's first page.
    pub query: String,
    pub is_first: bool,
    pub next: Option<i64>,
}

impl HtmlSafe for Pager {}
