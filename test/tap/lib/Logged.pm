package Logged;

# A Rig whose source's log is read. Each test file has servers of its own, since one event in a
# log can make all of its readers compare.

use strict;
use warnings FATAL => 'all';

use parent 'Rig';

use Exporter qw(import);
use Rig qw(literal start_node);
use Source;

our @EXPORT_OK = qw(each_log lengthen_log start_logged_node);

my $shared_node;
my $OWN_SERVER = 'logged-' . Source::unique_name();

sub start_logged_node {
    my ( $name, @settings ) = @_;
    my $node = start_node(
        $name,
        'wal_level = logical',
        'max_slot_wal_keep_size = 1GB',
        'max_replication_slots = 30',
        'autovacuum = off', @settings
    );
    $node->safe_psql( 'postgres', 'ALTER ROLE reader REPLICATION' );
    return $node;
}

# Makes a PostgreSQL source's backlog long enough to be skipped, without changing a row.
sub lengthen_log {
    my ($source) = @_;
    return $source->sql( q{SELECT pg_logical_emit_message(true, 'filler', ''); SELECT pg_switch_wal();} x 6 );
}

# Takes Rig's options.
sub new {
    my ( $class, %options ) = @_;
    if ( ( $options{reader} // 'copy' ) eq 'mysql' ) {
        $options{source} = Source->mysql( Source::unique_name(), $OWN_SERVER );
    }
    elsif ( !$options{source} ) {
        $options{source_node} //= $shared_node //= start_logged_node('logged');
    }
    my $self = $class->SUPER::new(%options);
    $self->source->allow_capture;
    $self->capture( $self->source->uri );
    return $self;
}

sub each_log {
    my (@arguments) = @_;
    return Logged->with_each_reader(@arguments);
}

# A wrapper reads no log, and SQL Server's is not read.
sub readers {
    my ($class) = @_;
    return grep { $_ eq 'copy' || $_ eq 'mysql' } $class->SUPER::readers;
}

sub capture {
    my ( $self, $uri ) = @_;
    return $self->sql(
        q{SELECT sync_add_source('src', } . literal($uri) . q{, capture => 'log', replace => true)} );
}

# A source table with the rows 1 to 5, and a job that has loaded it.
sub loaded {
    my ( $self, $name, @options ) = @_;
    $self->source->sql( "CREATE TABLE $name (id int PRIMARY KEY, v varchar(20));"
          . "INSERT INTO $name SELECT n, 'v' FROM "
          . $self->source->series(5) );
    $self->job( $name, @options );
    return $self->run($name);
}

# "log" if the job's last run read by the log, "skipped" if it skipped that, and otherwise the reason
# that it gives.
sub method {
    my ( $self, $job ) = @_;
    my $strategy = $self->last_run( $job, 'strategy' );
    return 'skipped' if $strategy =~ /to[ ]skip/x;
    return 'log' if $strategy =~ /\blog\b/x;
    return $strategy =~ /no[ ]use,[ ]since[ ](.*)/x ? $1 : $strategy;
}

# Passes if a run has these counts, by a method that begins so.
sub runs {
    my ( $self, $job, $counts, $method, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    my $got = $self->run($job) . q{ } . $self->method($job);
    return $self->has( $got, ["$counts $method"], $name );
}

# The same for a run that distrusts the log, after which the next one must trust it again.
sub recovers {
    my ( $self, $job, $counts, $reason, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    $self->runs( $job, $counts, $reason, $name );
    return $self->runs( $job, '+0 ~0 -0', 'log', 'and the next run reads by the log' );
}

1;
