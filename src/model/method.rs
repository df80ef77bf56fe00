//! The detection methods.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};
use utoipa::ToSchema;

/// An event detection method: the default, or one of the FrED paper's systems.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The default method.
    #[default]
    Tidings,
    /// FrED, which clusters bursty frame elements.
    Fred,
    /// FrED with frames built from event phrases and entities.
    FredEvt,
    /// FrED with tweets filtered by a language model.
    FredFilt,
    /// Twevent, which clusters bursty segments.
    Twevent,
    /// Twevent with segments ranked by z-score.
    TweventZ,
    /// Twevent with segments ranked by both z-score and user count.
    TweventZu,
}

impl Method {
    /// All methods, starting with the default.
    pub const ALL: [Self; 7] = [
        Self::Tidings,
        Self::Fred,
        Self::FredEvt,
        Self::FredFilt,
        Self::Twevent,
        Self::TweventZ,
        Self::TweventZu,
    ];

    /// Returns the unit that the method counts. Methods with the same unit share a day's counts.
    pub fn get_burst_unit(self) -> BurstUnit {
        match self {
            Self::Tidings => BurstUnit::Term,
            Self::Fred => BurstUnit::Element,
            Self::FredEvt => BurstUnit::EventElement,
            Self::FredFilt => BurstUnit::FluentElement,
            Self::Twevent | Self::TweventZ | Self::TweventZu => BurstUnit::Segment,
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Method {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// The unit of text whose daily frequency is tested for bursts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BurstUnit {
    /// The default method's words and names.
    Term,
    /// A frame's subject, verb or object.
    Element,
    /// An element of a frame made of an event phrase and entities.
    EventElement,
    /// An element of a tweet that passes the language model filter.
    FluentElement,
    /// A Twevent segment.
    Segment,
}

impl fmt::Display for BurstUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
