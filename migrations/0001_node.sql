-- The tables are the node's own and may change. The views in `audit` are the promise.
create schema audit;

-- Two patients under one Study Instance UID are two studies, as they are in a PACS.
create table ctscribe.studies (
    id bigint generated always as identity primary key,
    study_uid text not null,
    patient_id text not null,
    accession text not null,
    unique (study_uid, patient_id)
);
create index on ctscribe.studies (accession);
create index on ctscribe.studies (patient_id);

create table ctscribe.series (
    id bigint generated always as identity primary key,
    study_id bigint not null references ctscribe.studies,
    series_uid text not null unique,
    sender_ae_title text not null,
    sender_address inet not null,
    first_received_at timestamptz not null default now(),
    last_received_at timestamptz not null default now(),
    -- Goes up whenever the series must be analysed anew.
    revision integer not null default 0,
    -- One SOP Instance UID came with two different images.
    conflicted boolean not null default false,
    -- Analyses begun since the last one ended. The queue does not count those that crashed.
    starts integer not null default 0,
    outcome text check (outcome in ('reported', 'declined')),
    reason text,
    detail text,
    decided_at timestamptz,
    check ((reason is not null) = (outcome is not distinct from 'declined')),
    check ((decided_at is not null) = (outcome is not null))
);
create index on ctscribe.series (study_id);
create index on ctscribe.series (id) where outcome is null;

-- An outcome belongs to one revision.
create function ctscribe.reopen() returns trigger language plpgsql as $$
begin
    new.outcome = null;
    new.reason = null;
    new.detail = null;
    new.decided_at = null;
    return new;
end
$$;
create trigger reopen before update of revision on ctscribe.series
    for each row when (new.revision <> old.revision) execute function ctscribe.reopen();

create table ctscribe.instances (
    series_id bigint not null references ctscribe.series,
    sop_instance_uid text not null,
    spool_key text not null,
    bytes bigint not null,
    received_at timestamptz not null default now(),
    primary key (series_id, sop_instance_uid)
);

-- An association that is sending a series. The lease runs out if its receiver dies.
create table ctscribe.transfers (
    id bigint generated always as identity primary key,
    series_id bigint not null references ctscribe.series,
    expires_at timestamptz not null,
    -- An instance's row and its file are written at once, so this one's file may not be there yet.
    last_key text
);

create table ctscribe.analyses (
    id uuid primary key,
    series_id bigint not null references ctscribe.series,
    revision integer not null,
    analysed_at timestamptz not null default now(),
    software_version text not null,
    seconds jsonb not null,
    -- Either why there is no draft,
    reason text,
    detail text,
    -- or the draft as JSON, which can hold a NUL, and what admins read of it.
    draft bytea,
    rank integer[],
    model_name text,
    model_version text,
    measurements jsonb,
    impression text,
    narrative text,
    unique (series_id, revision),
    check ((reason is null) = (draft is not null)),
    check ((reason is null) = (rank is not null))
);

create table ctscribe.findings (
    analysis_id uuid not null references ctscribe.analyses,
    label text not null,
    score real not null,
    present boolean not null,
    sentence text,
    generated text,
    primary key (analysis_id, label)
);

-- A report is an analysis that was chosen, so a revision of a series has at most one.
-- A study's reports form one chain.
create table ctscribe.reports (
    id uuid primary key references ctscribe.analyses,
    study_id bigint not null references ctscribe.studies,
    predecessor_id uuid unique references ctscribe.reports,
    created_at timestamptz not null default now()
);
create index on ctscribe.reports (study_id);
create unique index on ctscribe.reports (study_id) where predecessor_id is null;

create table ctscribe.objects (
    report_id uuid not null references ctscribe.reports,
    kind text not null,
    sop_instance_uid text not null unique,
    spool_key text not null,
    primary key (report_id, kind)
);

create table ctscribe.deliveries (
    id bigint generated always as identity primary key,
    report_id uuid not null,
    kind text not null,
    destination text not null,
    state text not null default 'pending' check (state in ('pending', 'delivered', 'failed')),
    attempts integer not null default 0,
    refusals integer not null default 0,
    address text,
    last_error text,
    last_attempt_at timestamptz,
    foreign key (report_id, kind) references ctscribe.objects,
    unique (report_id, destination, kind)
);
create index on ctscribe.deliveries (id) where state = 'pending';

create table ctscribe.events (
    id bigint generated always as identity primary key,
    at timestamptz not null default now(),
    kind text not null,
    series_id bigint references ctscribe.series,
    report_id uuid references ctscribe.reports,
    detail text not null
);
create index on ctscribe.events (series_id);

create view audit.series as
select
    series.id as series_id,
    series.series_uid,
    study.study_uid,
    study.patient_id,
    study.accession,
    series.sender_ae_title,
    series.sender_address,
    (select count(*) from ctscribe.instances where series_id = series.id) as instances,
    case
        when exists (select from ctscribe.transfers where series_id = series.id) then 'receiving'
        when series.outcome is not null then 'done'
        when analysis.id is null then 'analysing'
        else 'waiting'
    end as state,
    series.outcome,
    series.reason,
    coalesce(series.detail, analysis.detail) as detail,
    series.first_received_at,
    series.last_received_at,
    series.decided_at
from ctscribe.series
join ctscribe.studies as study on study.id = series.study_id
left join ctscribe.analyses as analysis
    on analysis.series_id = series.id and analysis.revision = series.revision;

create view audit.reports as
select
    report.id as report_id,
    series.series_uid,
    study.study_uid,
    study.patient_id,
    study.accession,
    report.created_at,
    report.predecessor_id,
    not exists (select from ctscribe.reports where predecessor_id = report.id) as is_current,
    analysis.software_version,
    analysis.model_name,
    analysis.model_version,
    measured.*,
    analysis.impression,
    analysis.narrative,
    analysis.seconds
from ctscribe.reports as report
join ctscribe.analyses as analysis using (id)
join ctscribe.series on series.id = analysis.series_id
join ctscribe.studies as study on study.id = report.study_id
cross join jsonb_to_record(analysis.measurements) as measured (
    lung_volume_ml float8, left_lung_volume_ml float8, right_lung_volume_ml float8,
    mean_hu float8, laa950_percent float8, perc15_hu float8
);

create view audit.findings as
select
    report.report_id, report.series_uid,
    finding.label, finding.score, finding.present, finding.sentence, finding.generated
from ctscribe.findings as finding
join audit.reports as report on report.report_id = finding.analysis_id;

create view audit.deliveries as
select
    delivery.report_id,
    report.series_uid,
    delivery.kind,
    object.sop_instance_uid,
    delivery.destination,
    delivery.address,
    delivery.state,
    delivery.attempts,
    delivery.last_error,
    delivery.last_attempt_at,
    case when delivery.state = 'delivered' then delivery.last_attempt_at end as delivered_at
from ctscribe.deliveries as delivery
join ctscribe.objects as object using (report_id, kind)
join audit.reports as report using (report_id);

create view audit.events as
select event.id as event_id, event.at, event.kind, series.series_uid, event.report_id, event.detail
from ctscribe.events as event
left join ctscribe.series on series.id = event.series_id;
