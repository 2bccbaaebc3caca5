AWSTemplateFormatVersion: "2010-09-09"
Description: Web servers behind a load balancer, nearly all on Spot, that scale on CPU and roll on each release.

Parameters:
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: One for each zone of the balancer.
  SecurityGroupIds:
    Type: List<AWS::EC2::SecurityGroup::Id>
    Description: They must let the balancer reach port 80.
  TargetGroupArn:
    Type: String
    Description: An HTTP target group that a listener uses, tagged spotkeeper:allow=spotkeeper.
  Release:
    Type: String
    Default: "1"
    AllowedPattern: "[A-Za-z0-9.-]+"
    Description: Changing it changes the user data, which rolls the group.

Resources:
  Web:
    Type: Custom::SpotGroup
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
      InstanceTypes: [c6i.large, c5.large, m6i.large, m6a.large, m5.large]
      SubnetIds: !Ref SubnetIds
      SecurityGroupIds: !Ref SecurityGroupIds
      TargetGroupArns: [!Ref TargetGroupArn]
      Capacity: {Minimum: 2, Maximum: 20, Target: 4}
      Scaling:
        Targets: [{Metric: cpu, Value: 60}]
      # EC2 then reports CPU each minute, not every five. It charges for that by the instance.
      Monitoring: true
      Strategy: {OnDemandCount: 1, DrainingTimeout: 30}
      Roll: {BatchSizePercentage: 25}
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash
          set -eu
          dnf install -y nginx
          echo "release ${Release}" > /usr/share/nginx/html/index.html
          systemctl enable --now nginx

Outputs:
  Id:
    Description: Give it to `spotkeeper scale` or `spotkeeper roll`.
    Value: !Ref Web
