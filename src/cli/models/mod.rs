//! `tidings train` and `tidings eval`.

mod detect;
mod news;
mod papers;
mod text;

#[derive(Debug, clap::Subcommand)]
pub enum TrainCommand {
    #[command(flatten)]
    Text(text::TextTrainCommand),
    #[command(flatten)]
    Detect(detect::DetectTrainCommand),
    #[command(flatten)]
    News(news::NewsTrainCommand),
    #[command(flatten)]
    Papers(papers::PapersTrainCommand),
}

impl TrainCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        match self {
            Self::Text(command) => command.run_command(),
            Self::Detect(command) => command.run_command(),
            Self::News(command) => command.run_command(),
            Self::Papers(command) => command.run_command(),
        }
    }
}

#[derive(Debug, clap::Subcommand)]
pub enum ModelEvalCommand {
    #[command(flatten)]
    Text(text::TextEvalCommand),
    #[command(flatten)]
    Detect(detect::DetectEvalCommand),
    #[command(flatten)]
    News(news::NewsEvalCommand),
}

impl ModelEvalCommand {
    pub fn run_command(self) -> anyhow::Result<()> {
        match self {
            Self::Text(command) => command.run_command(),
            Self::Detect(command) => command.run_command(),
            Self::News(command) => command.run_command(),
        }
    }
}
