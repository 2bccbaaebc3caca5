AWSTemplateFormatVersion: "2010-09-09"
Description: A Prometheus server whose volume passes to a successor that has booted during the Spot warning.

Parameters:
  SubnetId:
    Type: AWS::EC2::Subnet::Id
    Description: It must reach Systems Manager, through which the old guest is told to release the volume.
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
  ImageId:
    Type: String
    Default: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
    Description: >-
      It needs the SSM agent. The user data runs on every successor once the volume is mounted, so an image that
      already has Docker and the container shortens each move.

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      # Roles under the installation's path may be given to instances with no further set-up.
      Path: /spotkeeper/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSSMManagedInstanceCore

  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Path: /spotkeeper/
      Roles: [!Ref Role]

  Server:
    Type: Custom::StatefulNode
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: !Ref ImageId
      InstanceTypes: [m6i.large, m6a.large, m5.large]
      SubnetIds: [!Ref SubnetId]
      SecurityGroupIds: !Ref SecurityGroupIds
      IamInstanceProfile: !GetAtt Profile.Arn
      Volumes:
        - {Device: /dev/sdf, VolumeSize: 20, MountPoint: /srv/prometheus}
      Services: [prometheus]
      Persistence: {RootVolume: false, Handover: live}
      UserData: !Base64 |
        #cloud-config
        write_files:
          - path: /etc/systemd/system/prometheus.service
            content: |
              [Unit]
              Requires=docker.service
              After=docker.service
              [Service]
              ExecStart=/usr/bin/docker run --rm --name prometheus -p 9090:9090 -v /srv/prometheus:/prometheus prom/prometheus
              ExecStop=/usr/bin/docker stop --time 20 prometheus
              Restart=on-failure
              [Install]
              WantedBy=multi-user.target
        runcmd:
          - command -v docker || dnf install -y docker
          - chown 65534:65534 /srv/prometheus
          - systemctl enable --now prometheus

Outputs:
  Id:
    Value: !Ref Server
  ParameterPath:
    Description: The SSM parameters under it, such as PrivateIp, follow the server from move to move.
    Value: !GetAtt Server.ParameterPath
