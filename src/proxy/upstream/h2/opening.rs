//! Opens an h2 connection with a client's own settings, window, priority and order of pseudo-headers.

use bytes::Bytes;
use http2::{
    client::{Builder, Connection},
    frame::{PseudoId, PseudoOrder, SettingId, SettingsOrder, StreamDependency, StreamId},
};

use crate::{
    proxy::{
        headers::{H2_FRAME, H2_WINDOW, MAX_HEADER_BYTES},
        shape::{Preface, Pseudo},
    },
    sys::net::dial::Io,
};

const FIRST_WINDOW: u32 = 65_535;
/// The gate holds as much of an answer as its window allows, so it passes on no larger one.
const MAX_WINDOW: u32 = 32 * H2_WINDOW;
const MAX_TABLE: u32 = 1 << 20;
const MAX_FIRST_STREAM: u32 = 31;

#[derive(Clone, Copy)]
pub struct Windows {
    stream: u32,
    connection: u32,
}

impl Windows {
    /// A few answers that nobody reads must not stall the rest.
    const WIDE: Self = Self { stream: 6 * H2_WINDOW, connection: 24 * H2_WINDOW };

    /// Clients that open with small windows widen them as data comes. False if it must be tried again.
    pub fn widen(self, connection: &mut Connection<impl Io, Bytes>) -> bool {
        connection.set_target_window_size(self.connection.max(Self::WIDE.connection));
        self.stream >= Self::WIDE.stream || connection.set_initial_window_size(Self::WIDE.stream).is_ok()
    }
}

/// Copies the client's `preface`. A client that speaks HTTP/1 has none, and gets the gate's own settings.
pub fn builder_for(preface: Option<&Preface>) -> (Builder, Windows) {
    let mut builder = Builder::new();
    builder.max_send_buffer_size(H2_WINDOW as usize);
    let Some(preface) = preface else {
        let Windows { stream, connection } = Windows::WIDE;
        builder.enable_push(false).max_frame_size(H2_FRAME).max_header_list_size(MAX_HEADER_BYTES);
        builder.initial_window_size(stream).initial_connection_window_size(connection);
        return (builder, Windows::WIDE);
    };
    let mut windows =
        Windows { stream: FIRST_WINDOW, connection: (FIRST_WINDOW + preface.window).min(MAX_WINDOW) };
    for &(id, value) in &preface.settings {
        match SettingId::from(id) {
            SettingId::HeaderTableSize => builder.header_table_size(value.min(MAX_TABLE)),
            SettingId::EnablePush => builder.enable_push(value == 1),
            SettingId::MaxConcurrentStreams => builder.max_concurrent_streams(value),
            SettingId::InitialWindowSize => {
                windows.stream = value.min(MAX_WINDOW);
                builder.initial_window_size(windows.stream)
            }
            SettingId::MaxFrameSize => builder.max_frame_size(value.clamp(1 << 14, (1 << 24) - 1)),
            SettingId::MaxHeaderListSize => builder.max_header_list_size(value.min(16 << 20)),
            SettingId::EnableConnectProtocol => builder.enable_connect_protocol(value == 1),
            SettingId::NoRfc7540Priorities => builder.no_rfc7540_priorities(value == 1),
            SettingId::Unknown(_) => continue,
        };
    }
    let pseudo_headers = preface.pseudo_headers.iter().map(|pseudo| match pseudo {
        Pseudo::Authority => PseudoId::Authority,
        Pseudo::Method => PseudoId::Method,
        Pseudo::Path => PseudoId::Path,
        Pseudo::Scheme => PseudoId::Scheme,
    });
    builder
        .settings_order(
            SettingsOrder::builder().extend(preface.settings.iter().map(|&(id, _)| id.into())).build(),
        )
        .headers_pseudo_order(PseudoOrder::builder().extend(pseudo_headers).build())
        .initial_connection_window_size(windows.connection)
        .initial_stream_id(preface.first_stream.min(MAX_FIRST_STREAM) | 1);
    if let Some((is_exclusive, weight)) = preface.priority {
        builder.headers_stream_dependency(StreamDependency::new(StreamId::zero(), weight, is_exclusive));
    }
    (builder, windows)
}
