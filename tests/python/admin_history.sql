-- Three years of invented history with :series series, after the one real report that the node has.
--
-- A study has two series. Nine in ten have a report, with 18 findings and three deliveries. One in a
-- thousand is of the patient QA-PHANTOM. Only those and the last 1,000 have their 250 instances'
-- rows and a picture, since a million series' would take 150 GB and no query reads them in bulk.

-- No trigger runs: the audit's ledger does not cover these rows, and the tallies are made at the end.
set session_replication_role = replica;
set synchronous_commit = off;
set work_mem = '256MB';

create temporary table model as select * from ctscribe.analyses;
create temporary table study as
select
    n + 1 as id,
    md5(n::text)::uuid as report_id,
    now() - interval '1 hour' - interval '3 years' * (1 - n / (:series / 2.0)) as at,
    n % 10 <> 3 and n <= :series / 2 - 20 as is_reported,
    n > :series / 2 - 20 as is_open,
    n % 1000 = 0 as is_phantom,
    n % 1000 = 0 or n > :series / 2 - 1000 as is_whole,
    (10 + exp(4 * random() ^ 3)) * interval '1 second' as turnaround
from generate_series(1, :series / 2) as n;

insert into ctscribe.studies overriding system value
select id, '2.25.' || id, case when is_phantom then 'QA-PHANTOM' else 'P' || id / 3 end, 'ACC' || id from study;

insert into ctscribe.series (
    id, study_id, series_uid, sender_ae_title, sender_address, first_received_at, last_received_at,
    outcome, reason, detail, decided_at)
overriding system value
select
    2 * id + side, id, '2.25.' || id || '.' || side, 'CT' || id % 4 + 1, ('192.0.2.' || id % 4 + 1)::inet,
    at + side * interval '5 s', at + interval '30 s',
    case when is_open then null when reason is null then 'reported' else 'declined' end,
    reason, 'invented as ' || reason,
    case when not is_open then at + interval '30 s' + turnaround end
from study, generate_series(0, 1) as side, lateral (
    select case
        when is_open then null
        when side = 0 then (array['not-a-volume', 'not-selected'])[id % 2 + 1]
        when is_reported then null
        when id = 4 then 'too-large'
        else (array['not-chest', 'chest-incomplete', 'slices-too-thick'])[id % 3 + 1]
    end
) as declined (reason);

insert into ctscribe.instances (series_id, sop_instance_uid, spool_key, bytes, received_at)
select 2 * id + side, '2.25.' || id || '.' || side || '.' || slice, 'none', 526000, at
from study, generate_series(0, 1) as side, generate_series(1, 250) as slice where is_whole;

insert into ctscribe.analyses (
    id, series_id, revision, software_version, seconds, draft, rank, model_name, model_version,
    measurements, impression, narrative)
select
    report_id, 2 * study.id + 1, 0, software_version, seconds, case when is_whole then draft else '' end,
    rank, model_name, model_version, measurements, impression, narrative
from study, model where is_reported;
insert into ctscribe.analyses (id, series_id, revision, software_version, seconds, reason, detail)
select gen_random_uuid(), series.id, 0, software_version, seconds, series.reason, series.detail
from ctscribe.series, model where series.reason is not null;

insert into ctscribe.findings (analysis_id, label, score, present)
select report_id, label, score, score > threshold from (
    select report_id, label, random() as score, 0.55 + length(label) % 9 / 20.0 as threshold
    from (select report_id from study where is_reported order by 1) as reported, ctscribe.findings
) as drawn;

insert into ctscribe.reports (id, study_id, created_at)
select report_id, id, at + interval '30 s' + turnaround from study where is_reported;

insert into ctscribe.objects
select report_id, kind, '2.25.' || id || '.' || length(kind), 'none'
from study, unnest('{narrative,measurements,picture}'::text[]) as kind where is_reported;

-- One report in 500 was refused, and PACS has been away for the last 500.
insert into ctscribe.deliveries (report_id, kind, destination, state, attempts, address, last_error, last_attempt_at)
select
    report_id, kind, 'pacs', state, 1, 'PACS@192.0.2.20:104',
    case state when 'failed' then 'the peer answered with status C000' when 'pending' then 'cannot connect' end,
    at + interval '31 s' + turnaround
from study, unnest('{narrative,measurements,picture}'::text[]) as kind, lateral (
    select case when id > :series / 2 - 500 then 'pending' when id % 500 = 7 then 'failed' else 'delivered' end
) as delivery (state)
where is_reported;

insert into ctscribe.events (at, kind, series_id, report_id, detail)
select series.first_received_at, kind, series.id, case when step > 3 then report_id end, 'invented'
from ctscribe.series join study on study.id = study_id, unnest(
    array['receiving', 'analysed', outcome]
        || case when outcome = 'reported' then '{delivered,delivered,delivered}'::text[] end
) with ordinality as event (kind, step)
where kind is not null;

select setval(pg_get_serial_sequence('ctscribe.studies', 'id'), max(id)) from ctscribe.studies;
select setval(pg_get_serial_sequence('ctscribe.series', 'id'), max(id)) from ctscribe.series;
analyze;

begin;
truncate ctscribe.tally_changes, ctscribe.tallies;
insert into ctscribe.tallies table ctscribe.recounted;
commit;
vacuum analyze;
