-- An admin can give up what is owed to a destination that is gone.
alter table ctscribe.deliveries
    drop constraint deliveries_state_check,
    add check (state in ('pending', 'delivered', 'failed', 'abandoned'));

-- Storage commitment. It is null for a destination that is not asked.
alter table ctscribe.deliveries
    add commitment text check (commitment in ('awaited', 'committed', 'failed')),
    add committed_at timestamptz,
    add check ((committed_at is not null) = (commitment is not distinct from 'committed')),
    add check (state = 'delivered' or commitment is null or commitment = 'failed');
create index on ctscribe.deliveries (id) where commitment = 'awaited';
call ctscribe.audit('commitments', 'deliveries', '{id}', '{commitment, committed_at}', may_change => true);

-- Each object of each N-ACTION. A late answer counts, unless the object has been sent again since.
create table ctscribe.commitment_requests (
    transaction_uid text not null,
    delivery_id bigint not null references ctscribe.deliveries on delete cascade,
    attempt integer not null,
    primary key (transaction_uid, delivery_id)
);
create index on ctscribe.commitment_requests (delivery_id);

-- The series that a backfill has asked PACS for. Their analyses give way to all others.
create table ctscribe.backfills (
    series_uid text primary key,
    requested_at timestamptz not null default now()
);

create or replace view audit.deliveries as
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
    case when delivery.state = 'delivered' then delivery.last_attempt_at end as delivered_at,
    delivery.commitment,
    delivery.committed_at
from ctscribe.deliveries as delivery
join ctscribe.objects as object using (report_id, kind)
join audit.reports as report using (report_id);
