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

create or replace view audit.events as
select
    event.id as event_id, event.at, event.kind, series.series_uid, event.report_id, event.detail,
    event.actor
from ctscribe.events as event
left join ctscribe.series on series.id = event.series_id;
