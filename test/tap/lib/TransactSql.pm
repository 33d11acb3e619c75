package TransactSql;

# Rewrites the SQL that the tests send to every kind of source as T-SQL.

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(batches);

my $QUOTED = qr/'[^']*'|"[^"]*"/x;

# Splits at each $sign that is outside quotes and parentheses.
sub _split {
    my ( $sign, $text ) = @_;
    my ( $depth, @parts ) = ( 0, q{} );
    for my $token ( $text =~ /($QUOTED|[^'"(),;]+|.)/gsx ) {
        $depth += ( $token eq '(' ) - ( $token eq ')' );
        $token eq $sign && $depth == 0 ? push @parts, q{} : ( $parts[-1] .= $token );
    }
    return grep { length } map { s/^\s+|\s+$//grx } @parts;
}

sub _words {
    my ($code) = @_;
    for ($code) {
        s/\btext\b(?=\s+PRIMARY)/nvarchar(400)/gx;
        s/\btext\b/nvarchar(max)/gx;
        s/\btimestamp\b/datetime2(6)/gix;
        s/\bnow[(][)]/SYSUTCDATETIME()/gx;
        s/\brepeat[(]/REPLICATE(CAST('' AS nvarchar(max)) + /gx;
    }
    return $code;
}

# A column's default would be a constraint, which keeps it from being dropped or retyped.
sub _alteration {
    my ( $table, $action ) = @_;
    my $name = qr/(?:COLUMN\s)?"?(\w+)"?/x;
    return "EXEC sp_rename '$table', '$1', 'OBJECT'" if $action =~ /^RENAME\sTO\s$name/x;
    return "EXEC sp_rename '$table.$1', '$2', 'COLUMN'" if $action =~ /^RENAME\s$name\sTO\s$name/x;
    return "ALTER TABLE $table DROP COLUMN [$1]" if $action =~ /^DROP\s$name$/x;
    if ( $action =~ /^DROP\sCONSTRAINT\s\w+_pkey/x ) {
        return
          "DECLARE \@drop nvarchar(300) = 'ALTER TABLE $table DROP CONSTRAINT ' + (SELECT QUOTENAME(name) FROM sys.key_constraints"
          . " WHERE parent_object_id = OBJECT_ID('$table') AND type = 'PK'); EXEC (\@drop)";
    }
    if ( my ( $column, $type, $value ) =
        $action =~ /^ALTER\s(\w+)\sTYPE\s(\S+)(?:\sUSING\s(.*))?/x )
    {
        return "ALTER TABLE $table ALTER COLUMN $column $type",
          ( $value // q{::} ) =~ /::/x ? () : "UPDATE $table SET $column = $value";
    }
    my ( $column, $type, $not_null, $default ) =
      $action =~ /^ADD\s$name\s(.*?)(\sNOT\sNULL)?\sDEFAULT\s(.*)/x;
    return "ALTER TABLE $table $action" if !defined $default;
    return "ALTER TABLE $table ADD [$column] $type NOT NULL DEFAULT $default" if $not_null;
    return "ALTER TABLE $table ADD [$column] $type", "UPDATE $table SET [$column] = $default";
}

sub _statement {
    my ($sql) = @_;
    $sql = join q{}, map { /^['"]/x ? $_ : _words($_) } split /($QUOTED)/x, $sql;
    if ( my ( $table, $actions ) = $sql =~ /^ALTER\sTABLE\s(\S+)\s+(.*)/sx ) {
        return map { _alteration( $table, $_ ) } _split( q{,}, $actions );
    }
    return "DROP VIEW $1", $sql =~ s/OR\sREPLACE\s//rx
      if $sql =~ /^CREATE\sOR\sREPLACE\sVIEW\s(\w+)/x;
    return if $sql =~ /^RELEASE\s|\sLIMIT\s0$/x;
    return $sql =~ s/^BEGIN$/BEGIN TRANSACTION/rx =~ s/^SAVEPOINT\b/SAVE TRANSACTION/rx =~
      s/^TRUNCATE\s(?!TABLE)/TRUNCATE TABLE /rx;
}

# Each is a batch of its own, since the server compiles a batch before it runs any of it.
sub batches {
    my ($sql) = @_;
    return map { _statement($_) } _split( q{;}, $sql );
}

1;
