-- Who acted, if it was not the node.
alter table ctscribe.events add column actor text;

-- How the Impression came about.
alter table ctscribe.analyses add column impression_origin jsonb;

alter table ctscribe.series
    -- The revision that an admin last asked for. It is reported even if it says the same.
    add column rerun_revision integer,
    -- When its images were deleted, unless one has come since.
    add column purged_at timestamptz;
create index on ctscribe.series (id) where outcome is not null and purged_at is null;
create index on ctscribe.series (id) where reason = 'analysis-failed';

-- The row of a purged instance stays, without a key.
alter table ctscribe.instances alter column spool_key drop not null;

create index on ctscribe.deliveries (destination) where state = 'failed';
create index on ctscribe.deliveries (destination, last_attempt_at) where state = 'delivered';

-- The processes that share this database. One that stops in good order removes its row.
create table ctscribe.processes (
    id uuid primary key,
    name text not null,
    role text not null,
    version text not null,
    model text,
    destinations text[] not null,
    started_at timestamptz not null,
    seen_at timestamptz not null,
    free_bytes bigint,
    is_disk_low boolean not null
);

create or replace view audit.series as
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
    series.decided_at,
    series.purged_at
from ctscribe.series
join ctscribe.studies as study on study.id = series.study_id
left join ctscribe.analyses as analysis
    on analysis.series_id = series.id and analysis.revision = series.revision;

create or replace view audit.reports as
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
    analysis.seconds,
    -- Version 0.1.0 had no model for it.
    coalesce(analysis.impression_origin, '{"source": "list", "why": "no-model"}') as impression_origin
from ctscribe.reports as report
join ctscribe.analyses as analysis using (id)
join ctscribe.series on series.id = analysis.series_id
join ctscribe.studies as study on study.id = report.study_id
cross join jsonb_to_record(analysis.measurements) as measured (
    lung_volume_ml float8, left_lung_volume_ml float8, right_lung_volume_ml float8,
    mean_hu float8, laa950_percent float8, perc15_hu float8
);

create or replace view audit.events as
select
    event.id as event_id, event.at, event.kind, series.series_uid, event.report_id, event.detail,
    event.actor
from ctscribe.events as event
left join ctscribe.series on series.id = event.series_id;
