//! Serves the dashboard: the files in `web/`, embedded unmodified.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, HeaderValue, header},
    routing::get,
};
use rust_embed::Embed;

use super::{AppState, response_cache::CacheableResponse};

/// Allows only same-origin resources and requests, and forbids assigning strings as HTML.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(Embed)]
#[folder = "web"]
struct WebFiles;

/// The files in `web/css`, in the order in which they are concatenated. Later rules override earlier ones.
const STYLESHEETS: [&str; 9] =
    ["base", "controls", "layout", "parts", "events", "day", "event", "tools", "wall"];

fn read_web_file(path: &str) -> Vec<u8> {
    WebFiles::get(path).unwrap_or_else(|| panic!("web/{path} is not embedded")).data.into_owned()
}

pub fn build_routes() -> Router<Arc<AppState>> {
    let stylesheet = STYLESHEETS.map(|name| read_web_file(&format!("css/{name}.css"))).concat();
    let other_assets = [
        ("/".to_owned(), "text/html; charset=utf-8", read_web_file("index.html")),
        ("/assets/icon.svg".to_owned(), "image/svg+xml", read_web_file("icon.svg")),
        ("/assets/style.css".to_owned(), "text/css; charset=utf-8", stylesheet),
    ];
    let scripts = WebFiles::iter().filter(|path| path.ends_with(".js")).map(|path| {
        (format!("/assets/{path}"), "text/javascript; charset=utf-8", read_web_file(&path))
    });
    scripts.chain(other_assets).fold(Router::new(), |router, (path, media_type, content)| {
        let response = CacheableResponse::new(media_type, content, None);
        let serve_asset = async move |request_headers: HeaderMap| {
            (
                [(
                    header::CONTENT_SECURITY_POLICY,
                    HeaderValue::from_static(CONTENT_SECURITY_POLICY),
                )],
                response.into_conditional_response(&request_headers),
            )
        };
        router.route(&path, get(serve_asset))
    })
}
