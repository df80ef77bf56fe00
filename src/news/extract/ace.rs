//! ACE 2005's 33 event subtypes and their roles.

/// A semantic role shared by all subtypes. Weights learned for a slot on one subtype transfer to
/// subtypes with little training data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoleSlot {
    /// The agent of the event.
    Actor = 1,
    /// The entity that the event affects.
    Undergoer,
    /// The location of the event.
    Place,
    /// An instrument or a vehicle.
    Means,
    /// The source location, seller or giver.
    Origin,
    /// The destination, buyer or recipient.
    Goal,
    /// The adjudicator of a trial, charge, lawsuit or appeal.
    Judge,
    /// A crime or a job position.
    Topic,
    /// An amount of money or a court sentence.
    Sum,
}

impl RoleSlot {
    /// All slots, in discriminant order.
    pub const ALL: [Self; 9] = [
        Self::Actor,
        Self::Undergoer,
        Self::Place,
        Self::Means,
        Self::Origin,
        Self::Goal,
        Self::Judge,
        Self::Topic,
        Self::Sum,
    ];
}

/// An ACE event subtype, stored as an index into `SUBTYPES`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subtype(pub u8);

impl Subtype {
    /// Yields all 33 subtypes.
    pub fn iter_all() -> impl Iterator<Item = Self> {
        (0..SUBTYPES.len() as u8).map(Self)
    }

    /// Returns the subtype called `name`, with or without its type prefix: `Life.Die` or `Die`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::iter_all().find(|subtype| {
            subtype.name() == name || subtype.name().split('.').nth(1) == Some(name)
        })
    }

    /// Returns the qualified name, such as `Life.Die`.
    pub fn name(self) -> &'static str {
        SUBTYPES[usize::from(self.0)].0
    }

    /// Returns the ACE role name of `slot`, or `None` if this subtype has no such role.
    pub fn get_role_name(self, slot: RoleSlot) -> Option<&'static str> {
        let roles = SUBTYPES[usize::from(self.0)].1;
        roles.iter().find(|(role_slot, _)| *role_slot == slot).map(|&(_, role)| role)
    }
}

#[rustfmt::skip]
const SUBTYPES: [(&str, &[(RoleSlot, &str)]); 33] = {
    use RoleSlot::*;
    const PLACE: (RoleSlot, &str) = (Place, "Place");
    const CRIME: (RoleSlot, &str) = (Topic, "Crime");
    const JUDGE: (RoleSlot, &str) = (Judge, "Adjudicator");
    const DEFENDANT: (RoleSlot, &str) = (Undergoer, "Defendant");
    const PERSON: (RoleSlot, &str) = (Undergoer, "Person");
    const POSITION: (RoleSlot, &str) = (Topic, "Position");
    const HARM_ROLES: &[(RoleSlot, &str)] = &[(Actor, "Agent"), (Undergoer, "Victim"), (Means, "Instrument"), PLACE];
    const MARRIAGE_ROLES: &[(RoleSlot, &str)] = &[(Actor, "Person"), PERSON, PLACE];
    const MEETING_ROLES: &[(RoleSlot, &str)] = &[(Actor, "Entity"), (Undergoer, "Entity"), PLACE];
    const EMPLOYMENT_ROLES: &[(RoleSlot, &str)] = &[PERSON, (Actor, "Entity"), POSITION, PLACE];
    const CUSTODY_ROLES: &[(RoleSlot, &str)] = &[PERSON, (Actor, "Agent"), CRIME, PLACE];
    const PROSECUTION_ROLES: &[(RoleSlot, &str)] = &[DEFENDANT, (Actor, "Prosecutor"), JUDGE, CRIME, PLACE];
    const LAWSUIT_ROLES: &[(RoleSlot, &str)] = &[(Actor, "Plaintiff"), DEFENDANT, JUDGE, CRIME, PLACE];
    const VERDICT_ROLES: &[(RoleSlot, &str)] = &[DEFENDANT, (Actor, "Adjudicator"), CRIME, PLACE];
    [
        ("Life.Be-Born", &[PERSON, PLACE]),
        ("Life.Marry", MARRIAGE_ROLES),
        ("Life.Divorce", MARRIAGE_ROLES),
        ("Life.Injure", HARM_ROLES),
        ("Life.Die", HARM_ROLES),
        ("Movement.Transport", &[(Actor, "Agent"), (Undergoer, "Artifact"), (Means, "Vehicle"), (Origin, "Origin"), (Goal, "Destination")]),
        ("Transaction.Transfer-Ownership", &[(Goal, "Buyer"), (Origin, "Seller"), (Undergoer, "Artifact"), (Sum, "Price"), PLACE]),
        ("Transaction.Transfer-Money", &[(Origin, "Giver"), (Goal, "Recipient"), (Sum, "Money"), PLACE]),
        ("Business.Start-Org", &[(Actor, "Agent"), (Undergoer, "Org"), PLACE]),
        ("Business.Merge-Org", &[(Actor, "Org"), (Undergoer, "Org"), PLACE]),
        ("Business.Declare-Bankruptcy", &[(Undergoer, "Org"), PLACE]),
        ("Business.End-Org", &[(Undergoer, "Org"), PLACE]),
        ("Conflict.Attack", &[(Actor, "Attacker"), (Undergoer, "Target"), (Means, "Instrument"), PLACE]),
        ("Conflict.Demonstrate", &[(Actor, "Entity"), PLACE]),
        ("Contact.Meet", MEETING_ROLES),
        ("Contact.Phone-Write", &[(Actor, "Entity"), (Undergoer, "Entity")]),
        ("Personnel.Start-Position", EMPLOYMENT_ROLES),
        ("Personnel.End-Position", EMPLOYMENT_ROLES),
        ("Personnel.Nominate", &[PERSON, (Actor, "Agent"), POSITION, PLACE]),
        ("Personnel.Elect", EMPLOYMENT_ROLES),
        ("Justice.Arrest-Jail", CUSTODY_ROLES),
        ("Justice.Release-Parole", &[PERSON, (Actor, "Entity"), CRIME, PLACE]),
        ("Justice.Trial-Hearing", PROSECUTION_ROLES),
        ("Justice.Charge-Indict", PROSECUTION_ROLES),
        ("Justice.Sue", LAWSUIT_ROLES),
        ("Justice.Convict", VERDICT_ROLES),
        ("Justice.Sentence", &[DEFENDANT, (Actor, "Adjudicator"), CRIME, (Sum, "Sentence"), PLACE]),
        ("Justice.Fine", &[(Undergoer, "Entity"), (Actor, "Adjudicator"), (Sum, "Money"), CRIME, PLACE]),
        ("Justice.Execute", CUSTODY_ROLES),
        ("Justice.Extradite", &[PERSON, (Actor, "Agent"), (Origin, "Origin"), (Goal, "Destination"), CRIME]),
        ("Justice.Acquit", VERDICT_ROLES),
        ("Justice.Appeal", LAWSUIT_ROLES),
        ("Justice.Pardon", VERDICT_ROLES),
    ]
};
