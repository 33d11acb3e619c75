package Model;

# What a source table `t` holds, and what a job of each mode should make of it.

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(sum0);
use Rig qw(source_sql);

our @EXPORT_OK =
  qw(change counts_sql create_jobs expect_run expected_rows job_names log_in_quickly pick rows_sql);

# Each job's options, and what the model does with a new, a changed and a vanished row.
my %JOBS = (
    mirror => [ [], qw(insert update delete) ],
    mirror_time => [ [ cursor => 'm', lookback => 2, chunk_size => 3 ], qw(insert update delete) ],
    mirror_mark => [ [ on_delete => 'mark' ], qw(insert update mark) ],
    keyless => [ [ key => 'none' ], qw(insert replace delete) ],
    full => [ [ mode => 'full' ], qw(insert reload delete) ],
    append => [ [ mode => 'append', cursor => 'm', lookback => 0 ], qw(insert keep keep) ],
    append_all => [ [ mode => 'append' ], qw(insert keep keep) ],
    upsert => [ [ mode => 'upsert' ], qw(insert update keep) ],
    upsert_time => [ [ mode => 'upsert', cursor => 'm', lookback => 0 ], qw(insert update keep) ],
    history => [ [ mode => 'history' ], qw(insert version close) ],
    history_time =>
      [ [ mode => 'history', cursor => 'm', on_delete => 'keep' ], qw(insert version keep) ],
);

sub job_names { my @names = sort keys %JOBS; return @names }

sub pick { my (@choices) = @_; return $choices[ rand @choices ] }

# Changes the model's source, and returns the SQL that does the same.
sub change {
    my ($model) = @_;
    my $rows = $model->{source};
    my ( $id, $other ) = map { int rand 14 } 1 .. 2;
    my $m = $model->{clock} += pick( 0, 1 );
    my $value = pick( 'NULL', q{''}, q{'a'}, q{'A'}, q{'a '}, sort keys %{ $model->{bad} // {} } );
    if ( !$rows->{$id} ) {
        $rows->{$id} = "$value,$m";
        return "INSERT INTO t (id, v, m) VALUES ($id, $value, $m);";
    }
    my $kind = rand;
    if ( $kind < 0.3 ) {
        delete $rows->{$id};
        return "DELETE FROM t WHERE id = $id;";
    }
    $other = $id if $kind < 0.8 || $rows->{$other};
    delete $rows->{$id};
    $rows->{$other} = "$value,$m";
    return "UPDATE t SET id = $other, v = $value, m = $m WHERE id = $id;";
}

# Where a row fails, if it is bad: 'reading' or 'writing'.
sub _fault {
    my ( $model, $id ) = @_;
    return ( $model->{bad} // {} )->{ $model->{source}{$id} =~ s/,\d+$//rx } // q{};
}

# The ids that a run of the job should list in sync_rejects. An append never writes a row twice.
sub _expect_rejects {
    my ( $model, $name, $live ) = @_;
    my $writes_once = $JOBS{$name}[2] eq 'keep';
    return grep {
        my $fault = _fault( $model, $_ );
        $fault eq 'reading' || $fault && !( $writes_once && $live->{$_} )
    } sort { $a <=> $b } keys %{ $model->{source} };
}

# Applies a run to the model's target, and returns the counts that it should report.
sub expect_run {
    my ( $model, $name ) = @_;
    my ( undef, undef, $on_change, $on_gone ) = @{ $JOBS{$name} };
    my ( $source, $target ) =
      ( $model->{source}, $model->{targets}{$name} //= { live => {}, marked => {}, closed => 0 } );
    my ( $live, $inserted, $updated, $deleted ) = ( $target->{live}, 0, 0, 0 );
    for my $id ( grep { !$source->{$_} && $on_gone ne 'keep' } keys %{$live} ) {
        delete $live->{$id};
        $deleted++;
        $target->{marked}{$id} = 1 if $on_gone eq 'mark';
        $target->{closed}++ if $on_gone eq 'close';
    }
    $target->{rejects} = [ _expect_rejects( $model, $name, $live ) ];
    for my $id ( grep { $live->{$_} && $on_change =~ /^re/x } @{ $target->{rejects} } ) {
        $deleted++;

        # Without a key, nothing tells that the old row is the bad one's copy.
        $on_change eq 'reload' ? $inserted++ : delete $live->{$id};
    }
    for my $id ( grep { !_fault( $model, $_ ) } keys %{$source} ) {
        if ( !$live->{$id} ) {
            delete $target->{marked}{$id} ? $updated++ : $inserted++;
        }
        elsif ( $on_change eq 'keep'
            || ( $live->{$id} eq $source->{$id} && $on_change ne 'reload' ) )
        {
            next;
        }
        elsif ( $on_change =~ /^re/x ) {
            $inserted++;
            $deleted++;
        }
        else {
            $updated++;
            $target->{closed}++ if $on_change eq 'version';
        }
        $live->{$id} = $source->{$id};
    }
    return "+$inserted ~$updated -$deleted";
}

sub expected_rows {
    my ( $model, $name ) = @_;
    my $target = $model->{targets}{$name};
    my $live = $target->{live};
    return
        sum0( $target->{closed}, map { scalar keys %{$_} } $live, $target->{marked} ) . q{:}
      . join( q{;}, map { "$_,$live->{$_}" } sort { $a <=> $b } keys %{$live} )
      . join q{}, map { " bad $_" } @{ $target->{rejects} // [] };
}

sub rows_sql {
    my ($name) = @_;
    my $live =
        $name =~ /history/x ? 'totimestamp IS NULL'
      : $name =~ /mark/x ? '_sync_deleted_at IS NULL'
      : 'true';
    return
      qq{SELECT count(*) || ':' || coalesce(string_agg(concat_ws(',', id, quote_nullable(v), m), ';' ORDER BY id)
              FILTER (WHERE $live), '')
            || (SELECT coalesce(string_agg(' bad ' || (key ->> 'id'), '' ORDER BY key -> 'id'), '')
                FROM sync_rejects WHERE job = '$name') FROM "$name";\n};
}

sub counts_sql {
    my ($name) = @_;
    return
      "SELECT format('+%s ~%s -%s', rows_inserted, rows_updated, rows_deleted) FROM sync_run('$name');\n";
}

# Password hashing and TLS would take most of the time.
sub log_in_quickly {
    my ($rig) = @_;
    return if $rig->source->is_sqlserver;
    $rig->source->sql(
        'DROP ROLE IF EXISTS trusted; CREATE ROLE trusted LOGIN REPLICATION IN ROLE pg_read_all_data')
      if $rig->source->is_postgres;
    my $uri = $rig->source->uri =~ s/reader:secret/trusted/rx;
    return $rig->sql( source_sql( 'src', "$uri?sslmode=disable" ) );
}

sub create_jobs {
    my ( $rig, @options ) = @_;
    return $rig->sql(
        join q{;},
        map {
            $rig->job_sql( $_, source => 'src.t', target => qq{"$_"}, @options, @{ $JOBS{$_}[0] } )
        } job_names()
    );
}

1;
