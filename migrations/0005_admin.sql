-- The admin page: who may use it, what it finds series by, and the counts behind its charts.

create table ctscribe.users (
    name text primary key,
    password_hash text not null,
    read_only boolean not null,
    created_at timestamptz not null default now()
);

-- A browser's session or a script's token. Only the SHA-256 of its secret is kept.
create table ctscribe.passes (
    digest bytea primary key,
    user_name text not null references ctscribe.users on delete cascade,
    kind text not null check (kind in ('session', 'token')),
    used_at timestamptz not null default now(),
    expires_at timestamptz not null
);

-- Recent logins that have not succeeded. The name is hashed, as it may be a misplaced password.
create table ctscribe.login_tries (
    name_digest bytea not null,
    address inet not null,
    at timestamptz not null default now()
);

-- What was typed into the search form, so that a URL need hold only its id.
create table ctscribe.searches (
    id uuid primary key default gen_random_uuid(),
    user_name text not null references ctscribe.users on delete cascade,
    terms jsonb not null,
    at timestamptz not null default now()
);

-- An ID as it is compared: without spaces, and in lower case.
create function ctscribe.folded(text) returns text language sql immutable parallel safe
    return lower(replace($1, ' ', ''));
create index on ctscribe.studies (ctscribe.folded(accession));
create index on ctscribe.studies (ctscribe.folded(patient_id));

-- Each list is read off one of these, from where its last page ended.
create index on ctscribe.series (first_received_at, id);
create index on ctscribe.series (outcome, first_received_at, id);
create index on ctscribe.series (reason, first_received_at, id) where reason is not null;
create index on ctscribe.events (kind, id);

-- Counts by day in UTC. Triggers only append to tally_changes, so that no two transactions wait for
-- one row, and the node moves those into tallies. `tallied` is right at any moment.
create table ctscribe.tallies (
    measure text not null,
    day date not null,
    key text not null,
    count bigint not null,
    primary key (day, measure, key)
);
create table ctscribe.tally_changes (like ctscribe.tallies);
create view ctscribe.tallied as table ctscribe.tallies union all table ctscribe.tally_changes;

create function ctscribe.day_of(timestamptz) returns date language sql immutable parallel safe
    return ($1 at time zone 'UTC')::date;

-- A decided series counts once, under its reason or as reported.
create function ctscribe.tally_outcome() returns trigger language plpgsql as $$
begin
    insert into ctscribe.tally_changes
    select 'outcome', ctscribe.day_of(received_at), key, count
    from (values
        (old.first_received_at, coalesce(old.reason, old.outcome), -1),
        (new.first_received_at, coalesce(new.reason, new.outcome), 1)
    ) as change (received_at, key, count)
    where key is not null;
    return null;
end
$$;
-- Not `update of outcome`, which would miss what the trigger `reopen` changes.
create trigger tally after update on ctscribe.series for each row
    when ((old.outcome, old.reason, old.first_received_at)
        is distinct from (new.outcome, new.reason, new.first_received_at))
    execute function ctscribe.tally_outcome();

-- A study's last report counts once for each label.
create view ctscribe.finding_tallies as
select
    analysis.id as report_id,
    case when present then 'flagged' else 'not-flagged' end as measure,
    ctscribe.day_of(first_received_at) as day,
    label as key
from ctscribe.analyses as analysis
join ctscribe.findings on analysis_id = analysis.id
join ctscribe.series on series.id = series_id;

-- A study's first report counts once, under the time since its series' last image, in steps of 5%.
create view ctscribe.turnaround_tallies as
select
    report.id as report_id,
    'turnaround' as measure,
    ctscribe.day_of(first_received_at) as day,
    round((1.05 ^ round(ln(greatest(waited, 0.01)) / ln(1.05::float8)))::numeric, 3)::text as key
from ctscribe.reports as report
join ctscribe.analyses using (id)
join ctscribe.series on series.id = series_id
cross join date_part('epoch', report.created_at - case
    when last_received_at <= report.created_at then last_received_at
    -- More has come since.
    else coalesce(
        (select max(received_at) from ctscribe.instances
         where instances.series_id = series.id and received_at <= report.created_at),
        first_received_at)
end) as waited
where predecessor_id is null
    -- A backfill gives way to all else, so it would hide how long new scans wait.
    and not exists (select from ctscribe.backfills where backfills.series_uid = series.series_uid);

create function ctscribe.tally_report() returns trigger language plpgsql as $$
begin
    insert into ctscribe.tally_changes
    select measure, day, key, 1 from ctscribe.turnaround_tallies where report_id = new.id
    union all
    select measure, day, key, 1 from ctscribe.finding_tallies where report_id = new.id
    union all
    select measure, day, key, -1 from ctscribe.finding_tallies where report_id = new.predecessor_id;
    return null;
end
$$;
create trigger tally after insert on ctscribe.reports for each row
    execute function ctscribe.tally_report();

-- The same counts, from the start.
create view ctscribe.recounted as
select measure, day, key, count(*)
from (
    select 'outcome', ctscribe.day_of(first_received_at), coalesce(reason, outcome)
    from ctscribe.series where outcome is not null
    union all
    select measure, day, key from ctscribe.turnaround_tallies
    union all
    select measure, day, key from ctscribe.finding_tallies
    join ctscribe.reports on reports.id = report_id
    where not exists (select from ctscribe.reports where predecessor_id = report_id)
) as counted (measure, day, key)
group by 1, 2, 3;

insert into ctscribe.tallies table ctscribe.recounted;

-- Until the next automatic one, the planner would know nothing of the folded IDs.
analyze ctscribe.studies;
