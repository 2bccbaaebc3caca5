AWSTemplateFormatVersion: "2010-09-09"
Description: A single PostgreSQL server whose data and DNS name follow it from instance to instance.

Parameters:
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: One for each zone that the server may move to.
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
  HostedZoneId:
    Type: AWS::Route53::HostedZone::Id
    Description: Allow it first, with `spotkeeper deploy --hosted-zone ID`.
  DnsName:
    Type: String
    Description: A name in that zone, such as db.example.internal.

Resources:
  Database:
    Type: Custom::StatefulNode
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: resolve:ssm:/aws/service/debian/release/bookworm/latest/amd64
      InstanceTypes: [r6i.large, m6i.xlarge, m5.xlarge]
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: !Ref SecurityGroupIds
      Volumes:
        - {Device: /dev/sdf, VolumeSize: 100, MountPoint: /var/lib/postgresql}
      Services: [postgresql]
      Persistence:
        Backup: {Interval: 86400, Keep: 7}
      DnsRecords:
        - {HostedZoneId: !Ref HostedZoneId, Name: !Ref DnsName, Type: A, Address: private, Ttl: 10}
      Strategy:
        Orientation: availability
        RevertToSpot: windows
        RevertWindows: ["Sun:02:00-Sun:04:00"]
      # This runs once, with the volume mounted.
      UserData: !Base64 |
        #cloud-config
        packages: [postgresql]
        runcmd:
          - pg_conftool 15 main set listen_addresses '*'
          - echo 'host all all all scram-sha-256' >> /etc/postgresql/15/main/pg_hba.conf
          - systemctl restart postgresql

Outputs:
  Id:
    Value: !Ref Database
  ParameterPath:
    Description: The SSM parameters under it, such as InstanceId and VolumeIds, follow the server from move to move.
    Value: !GetAtt Database.ParameterPath
